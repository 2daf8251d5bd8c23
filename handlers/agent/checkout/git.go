package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"minh/config"
	"minh/forge"
)

const (
	deadline  = 15 * time.Minute // long enough for the first fetch of a large repository
	maxOutput = 32 << 20
	maxStderr = 8 << 10
)

// settings hold for every call. Only a repository's own config file is read besides, and minh wrote that.
func settings() []string {
	return []string{
		"core.hooksPath=" + os.DevNull,
		"core.fsmonitor=false",
		"core.quotePath=false",
		"core.fsync=committed",
		"http.followRedirects=false",
		// A forge that goes silent should not use the whole deadline up.
		"http.lowSpeedLimit=1",
		"http.lowSpeedTime=120",
		"fetch.unpackLimit=1",
		// Without it, git sends the whole history once the forge's branches have moved on.
		"push.negotiate=true",
		// Refs stay files, which minh reads and dates without a process.
		"gc.packRefs=false",
		"gc.writeCommitGraph=false",
		"repack.writeBitmaps=false",
	}
}

// call is one run of git.
type call struct {
	gitDir string
	dir    string // the working directory
	args   []string
	env    []string
	remote *forge.Remote // set if the call uses the network
	stdin  io.Reader
	limit  int // of output, in bytes; zero is maxOutput
}

// failure is an exit status other than zero, with git's words.
type failure struct {
	verb   string
	code   int
	stderr string
}

func (f *failure) Error() string {
	return fmt.Sprintf("git %s: %s", f.verb, cmp.Or(f.stderr, fmt.Sprint("exit status ", f.code)))
}

var denied = regexp.MustCompile(`could not read Username|Authentication failed|returned error: 40[13]`)

// Is makes a refused token forge.ErrDenied.
func (f *failure) Is(target error) bool {
	return target == forge.ErrDenied && denied.MatchString(f.stderr)
}

// saidNo reports exit status 1, by which several commands answer a question.
func saidNo(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.code == 1
}

// said reports whether git failed with any of the phrases.
func said(err error, phrases ...string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.stderr, p) })
}

// output returns what git printed, also when it failed.
func (c call) output(ctx context.Context) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := capped{limit: cmp.Or(c.limit, maxOutput), full: stop}
	err := c.run(ctx, &out)
	if out.over {
		return "", fmt.Errorf("%w: git %s gave more than %d KiB", ErrTooLarge, c.args[0], out.limit>>10)
	}
	return out.text.String(), err
}

// line is output without the last newline.
func (c call) line(ctx context.Context) (string, error) {
	out, err := c.output(ctx)
	return strings.TrimSuffix(out, "\n"), err
}

func (c call) run(ctx context.Context, stdout io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	env, err := c.environment()
	if err != nil {
		return err
	}
	group, err := newGroup()
	if err != nil {
		return fmt.Errorf("git %s: %w", c.args[0], err)
	}
	defer group.end()

	stderr := capped{limit: maxStderr, full: func() {}}
	cmd := exec.CommandContext(ctx, "git", c.args...)
	cmd.Dir, cmd.Env = cmp.Or(c.dir, c.gitDir), env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.leader.Process.Pid}
	cmd.Cancel = group.lifeline.Close
	cmd.WaitDelay = 10 * time.Second
	if err = cmd.Run(); err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return &failure{c.args[0], exit.ExitCode(), c.redact(stderr.text.String(), stderr.over)}
	}
	return fmt.Errorf("git %s: %w", c.args[0], cmp.Or(ctx.Err(), err))
}

func (c call) environment() ([]string, error) {
	env := append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + os.DevNull, // or curl finds the account's .netrc
		"LC_ALL=C",
		"GIT_DIR=" + c.gitDir,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
		"GIT_ALLOW_PROTOCOL=http:https",
	}, c.env...)
	pairs := settings()
	if c.remote != nil {
		u, err := url.Parse(c.remote.URL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
			return nil, errors.New("the project's git address must be an http or https URL with no account in it")
		}
		env = append(env, network()...)
		if c.remote.Token != "" {
			pairs = append(pairs, "http.extraHeader=Authorization: Basic "+c.credentials())
		}
	}
	for i, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(pairs))), nil
}

// network is the host's proxy and CA variables.
func network() []string {
	var env []string
	pass := func(name, from string) {
		if value := os.Getenv(from); value != "" {
			env = append(env, name+"="+value)
		}
	}
	// Go reads these three, so the forge's API goes by them, and git does not. The later of two entries wins.
	pass("http_proxy", "HTTP_PROXY")
	pass("GIT_SSL_CAINFO", "SSL_CERT_FILE")
	pass("GIT_SSL_CAPATH", "SSL_CERT_DIR")
	for _, name := range []string{
		"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY",
		"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
	} {
		pass(name, name)
	}
	return env
}

func (c call) credentials() string {
	return base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.remote.User, Committer) + ":" + c.remote.Token.Reveal()))
}

// redact takes the token out of what a server may have echoed.
func (c call) redact(text string, cut bool) string {
	if cut { // the last line may end in half a token
		text = text[:strings.LastIndexByte(text, '\n')+1]
	}
	if c.remote != nil && c.remote.Token != "" {
		text = strings.NewReplacer(c.credentials(), config.Mask, c.remote.Token.Reveal(), config.Mask).Replace(text)
	}
	return strings.Join(strings.Fields(text), " ")
}

// group is a process group whose leader kills it once a pipe from minh closes, as it does however
// minh ends. A parent-death signal would reach git, but not the helpers that git starts.
type group struct {
	leader   *exec.Cmd
	lifeline io.Closer
}

func newGroup() (group, error) {
	leader := exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0")
	leader.Env = []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return group{}, err
	}
	return group{leader, lifeline}, leader.Start()
}

func (g group) end() {
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // always "killed"
}

// capped keeps the first limit bytes, and calls full when more come.
type capped struct {
	text  bytes.Buffer
	limit int
	over  bool
	full  func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - c.text.Len()
	c.text.Write(p[:min(room, len(p))])
	if len(p) > room {
		c.over = true
		c.full()
	}
	return len(p), nil
}

// fields splits output in which each item ends in a NUL.
func fields(out string) []string {
	items := strings.Split(out, "\x00")
	return items[:len(items)-1]
}

var commitID = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)

// checkCommits keeps options and revision expressions out of git's arguments.
func checkCommits(ids ...string) error {
	for _, id := range ids {
		if !commitID.MatchString(id) {
			return fmt.Errorf("%q is not the full id of a commit", id)
		}
	}
	return nil
}

// branchRef refuses what has a meaning in a refspec. Git refuses the other bad names.
func branchRef(branch string) (string, error) {
	if branch == "" || strings.ContainsAny(branch, ":*?[\\^~ \t\r\n\x00") {
		return "", fmt.Errorf("%q is not the name of a branch", branch)
	}
	return "refs/heads/" + branch, nil
}
