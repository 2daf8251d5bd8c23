package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
)

// Source is where settings come from.
type Source struct {
	// File is YAML or JSON. Empty means minh.yaml, if there is one.
	File string
	// Environ is in the form of os.Environ. The process's own environment is never read.
	Environ []string
	// Rules are the names that janitor.rules and janitor.dry_run_rules may hold.
	Rules []string
}

// Load reads the file, lays the environment over it and checks the result.
// The error has a line for each fault. Having no project is not one: see RequireProjects.
func Load(src Source) (*Config, error) {
	l, err := open(src)
	if err != nil {
		return nil, err
	}
	return l.load()
}

// Locate resolves data_dir and api_token alone, for commands that only talk to the running service.
// Faults in other keys, unset variables among them, do not stop it.
func Locate(src Source) (dataDir string, apiToken Secret, err error) {
	l, err := open(src)
	if err != nil {
		return "", "", err
	}
	l.overlaySettings()
	l.found = problems{}
	l.root.entries = slices.DeleteFunc(l.root.entries, func(e entry) bool {
		return e.key.text != "data_dir" && e.key.text != "api_token"
	})
	c := l.decodeConfig()
	if err := l.found.err(); err != nil {
		return "", "", err
	}
	return c.DataDir, c.APIToken, nil
}

// RequireProjects says what to set if there is no project to look after.
func (c *Config) RequireProjects() error {
	if slices.ContainsFunc(c.Forges, func(f Forge) bool { return len(f.Projects) > 0 }) {
		return nil
	}
	file := c.File
	fill(&file, defaultFile)
	return fmt.Errorf("no project is configured: add one under forges[].projects in %s (minh init URL writes such a file), "+
		"or set MINH_GITLAB_TOKEN and MINH_GITLAB_PROJECT, or MINH_FORGEJO_URL, MINH_FORGEJO_TOKEN and MINH_FORGEJO_PROJECT", file)
}

// loader holds one attempt to load.
type loader struct {
	root  *node
	file  string // absolute, or empty
	env   environment
	rules []string

	found   problems
	written map[string]origin // by key, such as forges[0].url
	faulty  map[string]bool   // keys with a fault, about which nothing more is said
	used    map[string]bool   // variables that the file refers to
}

func newLoader(src Source) *loader {
	return &loader{
		root: &node{}, env: newEnvironment(src.Environ), rules: src.Rules,
		written: map[string]origin{}, faulty: map[string]bool{}, used: map[string]bool{},
	}
}

// open parses the file, if there is one.
func open(src Source) (*loader, error) {
	l := newLoader(src)
	name := src.File
	if name == "" {
		// Lstat, so that a broken link is an error and not a silent return to the defaults.
		if _, err := os.Lstat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			return l, nil
		}
		name = defaultFile
	}
	data, err := readFile(name)
	if err == nil {
		l.file, err = filepath.Abs(name)
	}
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if l.root, err = parse(data, origin{file: name}, &l.found); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *loader) load() (*Config, error) {
	l.overlaySettings()
	l.overlayForges()
	c := l.decodeConfig()
	c.File = l.file
	c.Model = l.model()
	c.derive()
	l.checkVariables()
	l.check(c)
	if err := l.found.err(); err != nil {
		return nil, errors.New(NewRedactor(c.Secrets()...).String(err.Error()))
	}
	return c, nil
}

func (l *loader) decodeConfig() *Config {
	c := base()
	l.decode(l.root, reflect.ValueOf(c).Elem(), field{}, "")
	if c.DataDir != "" {
		return c
	}
	// The XDG specification has a relative path ignored.
	if state := l.env["XDG_STATE_HOME"]; filepath.IsAbs(state) {
		c.DataDir = filepath.Join(state, "minh")
	} else if home := l.env["HOME"]; filepath.IsAbs(home) {
		c.DataDir = filepath.Join(home, ".local", "state", "minh")
	} else {
		l.reject("data_dir", "set it or MINH_DATA_DIR, as neither XDG_STATE_HOME nor HOME names a directory")
	}
	return c
}
