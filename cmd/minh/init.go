package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"text/template"

	"minh/cmd/minh/internal/discover"
	"minh/cmd/minh/internal/doctor"
	"minh/cmd/minh/internal/term"
	"minh/config"
)

//go:embed init.yaml.tmpl
var startingConfig string

type initCmd struct {
	URL       string `arg:"" help:"The project's address, or that of any page in it."`
	PublicURL string `placeholder:"URL" help:"Where the forge will reach minh, for webhooks."`
	output
}

func (initCmd) Help() string {
	return `Writes minh.yaml, or the file that --config names, and never replaces one. It needs no token. The settings start in dry-run, with agents off.

    minh init https://gitlab.com/acme/api
    minh init https://code.example.com/acme/api --public-url https://minh.example.com`
}

func (c initCmd) Run(ctx context.Context, a *app) error {
	file := cmp.Or(a.Config, "minh.yaml")
	address, err := discover.Parse(c.URL)
	if err != nil {
		return usage(err)
	}
	p, err := address.Probe(ctx)
	if err != nil {
		return err
	}
	if err := c.write(file, p); err != nil {
		return err
	}
	if c.JSON {
		return a.out.JSON(struct {
			File string           `json:"file"`
			Kind config.ForgeKind `json:"kind"`
			URL  string           `json:"url"`
			Repo string           `json:"repo"`
		}{file, p.Kind, p.Base, p.Path})
	}

	a.out.Printf("Wrote %s for %s on %s (%s). Next:\n\n", term.Bold.Of(file), p.Path, p.Base, p.Kind)
	a.out.Printf("  %s\n", term.Dim.Of("# Make a token with "+doctor.Scopes(p.Kind)+" at"))
	a.out.Printf("  %s\n", term.Dim.Of("# "+doctor.TokenPage(p.Kind, p.Base)))
	a.out.Printf("  export %s=...\n", forgeTokenVariable)
	check, flag := "doctor", ""
	if c.PublicURL != "" {
		a.out.Printf("  export MINH_WEBHOOK_SECRET=$(openssl rand -hex 32)  %s\n", term.Dim.Of("# and keep it"))
		check += " --fix"
	}
	if a.Config != "" {
		flag = " --config " + file
	}
	for _, command := range []string{check, "sweep", "serve"} {
		a.out.Printf("  minh %s%s\n", command, flag)
	}
	return nil
}

func (c initCmd) write(file string, p discover.Project) error {
	quote := func(s string) string { return strconv.Quote(strings.ReplaceAll(s, "${", "$${")) }
	var text bytes.Buffer
	if err := template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(startingConfig)).Execute(&text, struct {
		discover.Project
		PublicURL, Scopes string
	}{p, c.PublicURL, doctor.Scopes(p.Kind)}); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is already there, and was left as it is: add the project to it, or name another file with --config", file)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(text.Bytes())
	if err = errors.Join(err, f.Close()); err == nil {
		// The loader is the judge of what was typed, such as the public URL.
		_, err = config.Load(config.Source{File: file, Environ: []string{"HOME=/", "MINH_TOKEN=unset-so-far", "MINH_WEBHOOK_SECRET=unset-so-far"}})
		err = usage(err)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file))
	}
	return nil
}
