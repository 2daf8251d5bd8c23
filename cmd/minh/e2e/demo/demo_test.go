package demo

import (
	"bufio"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/config/testenv"
	"minh/handlers/ops"
	"minh/rules"
	"minh/server/client"
)

// show is a running minh demo, with a directory for its home, work and temporary files that starts empty.
type show struct {
	*client.Client
	t          *testing.T
	cmd        *exec.Cmd
	dir, log   string
	url, token string
	exited     chan struct{}
}

func newShow(t *testing.T, binary string, args ...string) *show {
	s := &show{t: t, cmd: exec.Command(binary, append([]string{"demo"}, args...)...), dir: t.TempDir(), log: filepath.Join(t.TempDir(), "log")}
	s.cmd.Dir = s.dir
	s.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log := rig.Must(os.Create(s.log))(t)
	t.Cleanup(func() { log.Close() })
	s.cmd.Stdout, s.cmd.Stderr = log, log
	return s
}

func (s *show) launch() {
	must(s.t, s.cmd.Start())
	s.exited = make(chan struct{})
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait() // ends checks the status
	}()
	s.t.Cleanup(func() {
		_ = s.cmd.Process.Kill() // it may be gone already
		<-s.exited
		if text := s.output(); s.t.Failed() {
			s.t.Logf("the demo's output:\n%s", text[max(0, len(text)-20_000):])
		}
	})
}

var link = regexp.MustCompile(`Dashboard: (http://127\.0\.0\.1:\d+)/\?token=(\S+)\n`)

func (s *show) start() *show {
	s.launch()
	s.says("Ctrl-C")
	m := link.FindStringSubmatch(s.output())
	if m == nil {
		s.t.Fatal("the demo printed no link")
	}
	s.url, s.token, s.Client = m[1], m[2], client.New(m[1], config.Secret(m[2]))
	return s
}

func (s *show) output() string { return string(rig.Must(os.ReadFile(s.log))(s.t)) }

func (s *show) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *show) says(pattern string) {
	s.t.Helper()
	rig.Eventually(s.t, "the demo says "+pattern, func() bool {
		over := s.hasExited()
		said := regexp.MustCompile(pattern).MatchString(s.output())
		if over && !said {
			s.t.Fatalf("the demo exited without saying %s", pattern)
		}
		return said
	})
}

// ends expects an exit status, and no file but those named.
func (s *show) ends(code int, kept ...string) {
	s.t.Helper()
	rig.Eventually(s.t, "the demo exits", s.hasExited)
	if got := s.cmd.ProcessState.ExitCode(); got != code {
		s.t.Errorf("the demo ended with %s, want status %d", s.cmd.ProcessState, code)
	}
	for _, entry := range rig.Must(os.ReadDir(s.dir))(s.t) {
		if !slices.Contains(kept, entry.Name()) {
			s.t.Errorf("the demo left %s behind", entry.Name())
		}
	}
}

func (s *show) needing(kind ops.AttentionKind) (item ops.Attention) {
	s.t.Helper()
	rig.Eventually(s.t, "something is "+string(kind), func() bool {
		all := rig.Must(s.Status(s.t.Context()))(s.t).Attention
		i := slices.IndexFunc(all, func(a ops.Attention) bool { return a.Kind == kind })
		if i >= 0 {
			item = all[i]
		}
		return i >= 0
	})
	return item
}

func TestTheInstalledDemoTellsTheWholeStory(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	install := exec.Command("go", "install", "./cmd/minh")
	install.Dir, install.Env = testenv.Root(), append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	must(t, os.Symlink(rig.Must(exec.LookPath("git"))(t), filepath.Join(bin, "git")))
	trap := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo followed the user's settings, and asked for %s", r.URL)
	}))
	defer trap.Close()

	s := newShow(t, filepath.Join(bin, "minh"), "--listen", "127.0.0.1:0")
	must(t, os.WriteFile(filepath.Join(s.dir, "minh.yaml"), []byte("not: [settings"), 0o600))
	s.cmd.Env = append(s.cmd.Env, "PATH="+bin, "MINH_API_TOKEN="+rig.APIToken, "MINH_JANITOR_ENABLED=false", "MINH_DATA_DIR="+filepath.Join(s.dir, "mine"),
		"MINH_GITLAB_URL="+trap.URL, "MINH_GITLAB_TOKEN=mine", "MINH_GITLAB_PROJECT=my/project", "http_proxy="+trap.URL, "ALL_PROXY="+trap.URL)
	s.start()
	s.says("forge and the agent are simulated")
	s.says("no sandbox is used")
	s.says("curl -H 'Authorization: Bearer " + rig.APIToken + "' " + s.url + "/janitor/history\n")

	for _, rule := range rules.Names() {
		s.says(`minh janitor .*\(` + rule + `\)`)
		if _, history := get(t, s.url+"/janitor/history?dry_run=false&rule="+rule, rig.APIToken); !strings.Contains(history, rule) {
			t.Errorf("the history of %s is %s", rule, history)
		}
	}
	for _, line := range []string{"merged: It mends the loop's bound", "rework: CI failed", "merged: The offset is right",
		"rejected: the reviewer", "merged: Both sides are lower-cased", "merged: The link's new target", "fleet-agent .* finishes"} {
		s.says(line)
	}
	for _, kind := range []ops.AttentionKind{ops.AttentionReady, ops.AttentionBailed, ops.AttentionLeft, ops.AttentionParked} {
		item := s.needing(kind)
		if status, page := get(t, item.URL, ""); status != http.StatusOK || !strings.Contains(page, item.Title) {
			t.Errorf("the link of %q leads to %d: %s", item.Title, status, page)
		}
	}
	state := rig.Must(s.Status(t.Context()))(t)
	if _, page := get(t, state.Projects[0].URL, ""); !strings.Contains(page, "Tax on orders") {
		t.Errorf("the project's page is %s", page)
	}
	if len(state.Warnings) > 0 || strings.Contains(s.output(), "cut short") {
		t.Errorf("a scene failed, or the service warns: %q", state.Warnings)
	}
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.ends(0, "minh.yaml")
}

func TestTheDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newShow(t, shared.Binary(t), "--listen", "127.0.0.1:0").start()
			s.says("starts a fix")
			// As from a terminal, to the whole group, and from someone impatient.
			must(t, syscall.Kill(-s.cmd.Process.Pid, signal))
			_ = s.cmd.Process.Signal(signal) // it may be gone already
			s.ends(0)
		})
	}
	t.Run("a closed pipe", func(t *testing.T) {
		s := newShow(t, shared.Binary(t), "--listen", "127.0.0.1:0")
		r, w, err := os.Pipe()
		must(t, err)
		s.cmd.Stdout = w
		s.launch()
		w.Close()
		rig.Must(bufio.NewReader(r).ReadString('\n'))(t)
		r.Close()
		s.ends(1)
	})
	t.Run("a busy address", func(t *testing.T) {
		s := newShow(t, shared.Binary(t), "--listen", occupy(t).Addr().String())
		s.launch()
		s.says("already in use")
		s.ends(1)
	})
	t.Run("no beat", func(t *testing.T) {
		s := newShow(t, shared.Binary(t), "--listen", "127.0.0.1:0", "--beat", "0s")
		s.launch()
		s.ends(2)
	})
	t.Run("no git", func(t *testing.T) {
		s := newShow(t, shared.Binary(t), "--listen", "127.0.0.1:0")
		s.cmd.Env = append(s.cmd.Env, "PATH="+s.dir)
		s.launch()
		s.says("needs git")
		s.ends(1)
	})
}

func TestTheDemoAvoidsABusyPortAndStartsAgainWhenItsStoryEnds(t *testing.T) {
	t.Parallel()
	const usual = "127.0.0.1:8080"
	l, err := net.Listen("tcp", usual)
	if err == nil { // else it is busy already
		defer l.Close()
	}
	s := newShow(t, shared.Binary(t), "--beat", "30ms").start()
	if err == nil && s.url == "http://"+usual {
		t.Errorf("the demo is at %s, which is taken", s.url)
	}
	s.says(`(?s)starts again.*#1 +labels "The orders export`)
	rig.Eventually(t, "it answers at the same address, from one directory", func() bool {
		status, _ := get(t, s.url+"/api/status", s.token)
		return status == http.StatusOK && len(rig.Must(os.ReadDir(s.dir))(t)) == 1
	})
	must(t, s.cmd.Process.Signal(syscall.SIGINT))
	s.ends(0)
}
