// Package gitlabtest is GitLab as a forgetest.Host: the simulator, or a real instance that is there
// for tests. It works through the REST API alone.
package gitlabtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/config"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab"
	"minh/forge/gitlab/sim"
	"minh/forge/transport"
)

// The environment variables that name a real GitLab.
const (
	EnvURL   = "GITLAB_TEST_URL"
	EnvToken = "GITLAB_TEST_ADMIN_TOKEN"
	EnvTier  = "GITLAB_TEST_TIER"
)

// ErrNoRealGitLab means that the environment names none.
var ErrNoRealGitLab = errors.New(EnvURL + " is not set")

// Server is a GitLab with the accounts of package forgetest, and a subgroup for their projects.
type Server struct {
	url      string
	tier     sim.Tier
	sim      *sim.Server
	dir      string
	http     *http.Client
	accounts map[string]account
	group    int64
	projects atomic.Int64
}

var _ forgetest.Host = (*Server)(nil)

type account struct {
	id    int64
	token config.Secret
	api   *api.Client
}

// Start runs the simulator.
func Start(tier sim.Tier) (*Server, error) { return StartWith(sim.Options{Tier: tier}) }

// StartWith runs the simulator with options. It chooses their directory.
func StartWith(opts sim.Options) (s *Server, err error) {
	s = &Server{tier: opts.Tier, http: transport.NewClient(transport.Options{})}
	if s.dir, err = os.MkdirTemp("", "gitlab"); err != nil {
		return nil, err
	}
	opts.Dir = s.dir
	if s.sim, err = sim.Start(opts); err == nil {
		s.url = s.sim.URL()
		err = s.setUp(s.sim.AddAdmin("root"))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Real uses the GitLab that the environment names. What it makes there, it leaves.
func Real() (*Server, error) {
	s := &Server{url: strings.TrimRight(os.Getenv(EnvURL), "/"), tier: sim.Tier(os.Getenv(EnvTier)), http: transport.NewClient(transport.Options{})}
	if s.url == "" {
		return nil, ErrNoRealGitLab
	}
	if s.tier != sim.Free && s.tier != sim.Premium {
		return nil, fmt.Errorf("%s must be %s or %s", EnvTier, sim.Free, sim.Premium)
	}
	return s, s.setUp(os.Getenv(EnvToken))
}

func (s *Server) connect(token string) (*api.Client, error) {
	return api.NewClient(token, api.WithBaseURL(s.url), api.WithHTTPClient(s.http), api.WithoutRetries())
}

func (s *Server) setUp(adminToken string) error {
	admin, err := s.connect(adminToken)
	if err != nil {
		return err
	}
	writers := []string{forgetest.Bot, forgetest.Writer, forgetest.Agent, forgetest.Designer}
	s.accounts = map[string]account{}
	for _, name := range append(writers, forgetest.Owner, forgetest.Stranger) {
		if s.accounts[name], err = s.newAccount(admin, name); err != nil {
			return fmt.Errorf("making the account %s: %w", name, err)
		}
	}
	owner, name := s.accounts[forgetest.Owner].api, "acme"
	if s.sim == nil {
		name += "-" + strings.ToLower(rand.Text()[:8])
	}
	top, _, err := owner.Groups.CreateGroup(&api.CreateGroupOptions{Name: &name, Path: &name, Visibility: new(api.PublicVisibility)})
	if err != nil {
		return err
	}
	for _, name := range writers {
		if _, _, err := owner.GroupMembers.AddGroupMember(top.ID, &api.AddGroupMemberOptions{
			UserID: new(s.accounts[name].id), AccessLevel: new(api.DeveloperPermissions),
		}); err != nil {
			return err
		}
	}
	sub, _, err := owner.Groups.CreateGroup(&api.CreateGroupOptions{
		Name: new("platform"), Path: new("platform"), ParentID: &top.ID, Visibility: new(api.PublicVisibility),
	})
	if err == nil {
		s.group = sub.ID
	}
	return err
}

// newAccount uses an account of that name if an earlier run left one.
func (s *Server) newAccount(admin *api.Client, name string) (account, error) {
	users, _, err := admin.Users.ListUsers(&api.ListUsersOptions{Username: &name})
	if err == nil && len(users) == 0 {
		users = make([]*api.User, 1)
		users[0], _, err = admin.Users.CreateUser(&api.CreateUserOptions{
			Username: &name, Name: &name, Email: new(name + "@example.com"), ForceRandomPassword: new(true), SkipConfirmation: new(true),
		})
	}
	if err != nil {
		return account{}, err
	}
	token, _, err := admin.Users.CreatePersonalAccessToken(users[0].ID, &api.CreatePersonalAccessTokenOptions{
		Name: new("minh tests"), Scopes: &[]string{"api"}, ExpiresAt: new(api.ISOTime(time.Now().AddDate(0, 0, 2))),
	})
	if err != nil {
		return account{}, err
	}
	client, err := s.connect(token.Token)
	return account{users[0].ID, config.Secret(token.Token), client}, err
}

// Close stops the simulator and removes its files.
func (s *Server) Close() {
	s.http.CloseIdleConnections()
	if s.sim != nil {
		s.sim.Close()
	}
	_ = os.RemoveAll(s.dir)
}

// Sim is the simulator, or nil for a real GitLab.
func (s *Server) Sim() *sim.Server { return s.sim }

// Kind is config.GitLab.
func (s *Server) Kind() config.ForgeKind { return config.GitLab }

// Features follow from the tier.
func (s *Server) Features() forgetest.Features {
	return forgetest.Features{NativeBlockers: s.tier == sim.Premium, ManyAssignees: s.tier == sim.Premium}
}

// URL is the instance's address.
func (s *Server) URL() string { return s.url }

// Token is the token of one of forgetest's accounts.
func (s *Server) Token(name string) config.Secret { return s.accounts[name].token }

// Client is the adapter.
func (s *Server) Client(baseURL string, token config.Secret) forge.Client {
	return gitlab.New(baseURL, token, s.http)
}

// NewProject makes a project in the subgroup. Its name has a dot, which clients escape.
func (s *Server) NewProject(t testing.TB) forgetest.Project {
	t.Helper()
	owner := s.accounts[forgetest.Owner].api
	made, _, err := owner.Projects.CreateProject(&api.CreateProjectOptions{
		Path: new(fmt.Sprintf("app.v%d", s.projects.Add(1))), NamespaceID: &s.group,
		Visibility: new(api.PublicVisibility), InitializeWithReadme: new(true), DefaultBranch: new(mainBranch),
	})
	if err != nil {
		t.Fatal(err)
	}
	// GitLab protects the default branch in the background, and leaves it to maintainers.
	await(t, "main is unprotected", func() error {
		_, err := owner.ProtectedBranches.UnprotectRepositoryBranches(made.ID, mainBranch)
		return err
	})
	return &project{s, t, made.PathWithNamespace, made.ID}
}

func await(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}
