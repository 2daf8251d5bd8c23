// Package giteatest runs a real Gitea for tests.
package giteatest

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/config"
	"minh/forge"
	"minh/forge/forgejo"
	"minh/forge/forgetest"
	"minh/forge/transport"
)

const (
	siteAdmin = "root"
	password  = "test-password-1"
	patience  = 3 * time.Minute
)

var (
	//go:embed app.ini
	settings string
	//go:embed hook.sh
	gitHook string
)

// supervisor runs Gitea on the listener in descriptor 3 until its input closes, which also happens
// when the test binary is killed. It then removes the directory.
const supervisor = `trap '' INT TERM; "$@" & exec 3>&-; read -r _; kill -9 $!; wait; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`

// Server is a running Gitea with the accounts that package forgetest names. Parallel tests can share it.
type Server struct {
	url, dir string
	process  *exec.Cmd
	lifeline io.Closer
	http     *http.Client
	tokens   map[string]config.Secret
	projects atomic.Int64
}

var _ forgetest.Host = (*Server)(nil)

// Start runs the Gitea at the path binary, on a free port of the loopback address.
func Start(binary string) (*Server, error) {
	dir, err := os.MkdirTemp("", "minh-gitea-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, http: transport.NewClient(transport.Options{}), tokens: map[string]config.Secret{}}
	if err := s.launch(binary); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := s.populate(binary); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "gitea.log"))
		s.Close()
		return nil, fmt.Errorf("starting Gitea: %w\n%s", err, log)
	}
	return s, nil
}

// Close stops Gitea and removes its files.
func (s *Server) Close() {
	s.http.CloseIdleConnections()
	_ = s.lifeline.Close()
	_ = s.process.Wait()
}

func (s *Server) launch(binary string) error {
	// Gitea inherits the listener, so nothing can take the port first, and requests wait until it is up.
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	s.url = "http://" + listener.Addr().String()

	fill := strings.NewReplacer("{{dir}}", s.dir, "{{binary}}", binary, "{{port}}", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	if err := errors.Join(
		os.WriteFile(filepath.Join(s.dir, "app.ini"), []byte(fill.Replace(settings)), 0o600),
		os.Mkdir(filepath.Join(s.dir, "hooks"), 0o700),
	); err != nil {
		return err
	}
	for _, name := range []string{"pre-receive", "post-receive", "proc-receive"} {
		if err := os.WriteFile(filepath.Join(s.dir, "hooks", name), []byte(fill.Replace(gitHook)), 0o700); err != nil {
			return err
		}
	}
	log, err := os.Create(filepath.Join(s.dir, "gitea.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.process = s.command("sh", "-c", supervisor, s.dir, binary, "web")
	s.process.Env = append(s.process.Env, "LISTEN_FDS=1")
	s.process.Stdout, s.process.Stderr, s.process.ExtraFiles = log, log, []*os.File{socket}
	if s.lifeline, err = s.process.StdinPipe(); err != nil {
		return err
	}
	return s.process.Start()
}

// command runs a program whose last arguments are Gitea's.
func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, append(args, "--work-path", s.dir, "--config", filepath.Join(s.dir, "app.ini"))...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "USER=gitea", "GOGC=400", "GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true"}
	return cmd
}

func (s *Server) populate(binary string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	as := func(account string) *gitea.Client {
		return s.sdk(gitea.SetBasicAuth(account, password), gitea.SetContext(ctx), gitea.SetHTTPClient(http.DefaultClient))
	}
	defer http.DefaultClient.CloseIdleConnections()
	if _, _, err := s.sdk(gitea.SetContext(ctx), gitea.SetHTTPClient(http.DefaultClient)).ServerVersion(); err != nil {
		return err
	}
	if out, err := s.command(binary, "admin", "user", "create", "--admin", "--username", siteAdmin, "--password", password,
		"--email", siteAdmin+"@example.com", "--must-change-password=false").CombinedOutput(); err != nil {
		return fmt.Errorf("creating the administrator: %w: %s", err, out)
	}
	for _, account := range []string{forgetest.Owner, forgetest.Bot, forgetest.Writer, forgetest.Agent, forgetest.Designer, forgetest.Stranger} {
		user := gitea.CreateUserOption{Username: account, Email: account + "@example.com", Password: password, MustChangePassword: new(false)}
		if _, _, err := as(siteAdmin).AdminCreateUser(user); err != nil {
			return err
		}
		token, err := s.NewToken(account, gitea.AccessTokenScopeAll)
		if err != nil {
			return err
		}
		s.tokens[account] = token
	}
	return nil
}

func (s *Server) sdk(options ...gitea.ClientOption) *gitea.Client {
	// It fails only where it asks for the version.
	sdk, _ := gitea.NewClient(s.url, append([]gitea.ClientOption{gitea.SetGiteaVersion(""), gitea.SetHTTPClient(s.http)}, options...)...)
	return sdk
}

// SDK acts as an account, for what forgetest.Actor cannot do.
func (s *Server) SDK(account string) *gitea.Client {
	return s.sdk(gitea.SetToken(s.Token(account).Reveal()))
}

// NewToken makes a further token for an account, with only the given scopes.
func (s *Server) NewToken(account string, scopes ...gitea.AccessTokenScope) (config.Secret, error) {
	token, _, err := s.sdk(gitea.SetBasicAuth(account, password)).CreateAccessToken(gitea.CreateAccessTokenOption{Name: rand.Text(), Scopes: scopes})
	if err != nil {
		return "", err
	}
	return config.Secret(token.Token), nil
}

// GitDir is where Gitea keeps a project's repository. A change there runs none of Gitea's hooks.
func (s *Server) GitDir(path string) string {
	return filepath.Join(s.dir, "data", "gitea-repositories", path+".git")
}

// Kind is Gitea.
func (s *Server) Kind() config.ForgeKind { return config.Gitea }

// Features are all there.
func (s *Server) Features() forgetest.Features {
	return forgetest.Features{NativeBlockers: true, ManyAssignees: true}
}

// URL has no trailing slash.
func (s *Server) URL() string { return s.url }

// Token has every scope.
func (s *Server) Token(account string) config.Secret { return s.tokens[account] }

// Client is the real adapter on the real transport.
func (s *Server) Client(baseURL string, token config.Secret) forge.Client {
	return forgejo.New(baseURL, token, s.http)
}
