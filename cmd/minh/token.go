package main

import (
	"cmp"
	"context"

	"minh/cmd/minh/internal/beacon"
	"minh/config"
	"minh/handlers/ops"
	"minh/server"
	"minh/server/client"
)

type tokenCmd struct {
	Link bool `help:"Print the link that signs a browser in to the dashboard."`
	output
}

func (tokenCmd) Help() string {
	return `Whoever has the token can do all that these commands can.

    curl -H "Authorization: Bearer $(minh token)" http://127.0.0.1:8080/janitor/history
    minh token --link`
}

func (c tokenCmd) Run(ctx context.Context, a *app) error {
	dataDir, token, err := config.Locate(a.source())
	if err != nil {
		return usage(err)
	}
	if token, err = server.LoadToken(dataDir, token); err != nil {
		return err
	}
	address, err := beacon.Find(dataDir)
	if err != nil {
		return err
	}
	if address != "" {
		// The service may have been given a token that this shell lacks.
		if _, err := client.New(address, token).Tasks(ctx, ops.TaskQuery{Limit: 1}); err != nil {
			return err
		}
	}
	if !c.Link && !c.JSON {
		a.out.Printf("%s\n", token.Reveal())
		return nil
	}
	// A shell that lacks the service's secrets cannot load the whole file, and gets the local address.
	switch cfg, err := a.load(); {
	case err == nil:
		address = cmp.Or(cfg.PublicURL, address, beacon.URL(cfg.Listen))
	case address == "":
		return err
	}
	link := server.DashboardLink(address, token)
	if c.JSON {
		return a.out.JSON(struct {
			Token string `json:"token"`
			Link  string `json:"link"`
		}{token.Reveal(), link})
	}
	a.out.Printf("%s\n", link)
	return nil
}
