// Package forgejo is the adapter for Forgejo and Gitea, which share an API.
package forgejo

import (
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/config"
	"minh/forge"
)

// settingsLife is how long a project's settings are believed.
const settingsLife = time.Minute

type client struct {
	dialect forge.Dialect
	token   config.Secret
	http    *http.Client

	me           memo[string]
	required     memo[[]string] // by project and branch
	dependencies memo[bool]     // by project: whether they are switched on
}

// New returns a client for the forge at baseURL, which may have a path. It sends no request.
func New(baseURL string, token config.Secret, hc *http.Client) forge.Client {
	return &client{
		dialect: forge.Dialect{BaseURL: strings.TrimRight(baseURL, "/"), MRSigil: "#", IssuePath: "/issues/", MRPath: "/pulls/"},
		token:   token,
		http:    hc,
	}
}

func (c *client) Dialect() forge.Dialect { return c.dialect }

func (c *client) Me(ctx context.Context) (string, error) {
	return c.me.get(ctx, "", math.MaxInt64, func(ctx context.Context) (string, error) {
		user, err := call(ctx, &repo{client: c}, "read the token's account", func(a api) (*gitea.User, *gitea.Response, error) {
			return a.GetMyUserInfo()
		})
		return login(user), err
	})
}

func (c *client) Repo(path string) forge.Repo {
	owner, name, _ := strings.Cut(path, "/")
	return &repo{client: c, path: path, owner: owner, name: name}
}

type repo struct {
	*client
	path, owner, name string
}

func (r *repo) Remote() forge.Remote {
	// The forge ignores the user name when the password is a token.
	return forge.Remote{URL: r.dialect.ProjectURL(r.path) + ".git", User: "minh", Token: r.token}
}

func (r *repo) settings(ctx context.Context) (*gitea.Repository, error) {
	return call(ctx, r, "read the project", func(a api) (*gitea.Repository, *gitea.Response, error) {
		return a.GetRepo(r.owner, r.name)
	})
}

func (r *repo) Info(ctx context.Context) (forge.Info, error) {
	project, err := r.settings(ctx)
	if err != nil {
		return forge.Info{}, err
	}
	rights := value(project.Permissions)
	return forge.Info{ID: project.ID, DefaultBranch: project.DefaultBranch, Admin: rights.Admin, Write: rights.Push}, nil
}
