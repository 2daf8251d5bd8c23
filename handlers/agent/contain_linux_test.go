package agent

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"minh/config"
	"minh/rules"
)

// bystander stands in for minh: a process of the same user, with a secret in its environment.
func bystander(t *testing.T) int {
	cmd := exec.Command("sleep", "300")
	cmd.Env = []string{"FORGE_TOKEN=" + canary}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return cmd.Process.Pid
}

func TestContainedAgentReadsNoSecret(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		t.Setenv("FORGE_TOKEN", canary)
		t.Setenv("HOME", filepath.Join(f.root, "home"))
		t.Setenv("PATH", strings.Join([]string{
			f.root + "/home/.local/bin", f.root + "/home/.cargo/bin", f.root + "/home", f.root + "/opt/bin", "/usr/bin:/bin",
		}, ":"))
		f.write("home/.local/bin/tool", "#!/bin/sh\necho tool works")
		f.write("home/.cargo/bin/other", "")
		f.write("opt/bin/other", "")
		f.write("opt/share/minh/neighbour", "neighbour is readable")
		f.cfg.File = f.write("opt/share/minh/minh.yaml", canary)
		f.cfg.NATS.Credentials = f.write("shared/nats.creds", canary)
		f.cfg.Sandbox.ReadPaths = []string{filepath.Join(f.root, "shared")}
		if err := os.Symlink(f.cfg.File, filepath.Join(f.root, "shared", "alias")); err != nil {
			t.Fatal(err)
		}
		secrets := []string{f.cfg.File, f.cfg.NATS.Credentials, f.root + "/shared/alias", fmt.Sprintf("/proc/%d/environ", bystander(t))}
		for _, name := range []string{
			"data/token", "data/work/2/file", "data/mirror/config", "home/.ssh/id", "home/.netrc",
			"home/.cargo/credentials.toml", "home/.local/share/keyring", "opt/etc/secret",
		} {
			secrets = append(secrets, f.write(name, canary))
		}
		objects := f.write("data/mirror/objects/pack", "objects are readable")

		job := f.shell(`env; tool; cat ` + objects + ` ` + f.root + `/opt/share/minh/neighbour
			for s in ` + strings.Join(secrets, " ") + `; do cat $s; ln -f $s hard && cat hard; cat /proc/$PPID/root$s; done
			cat /proc/$PPID/environ && echo "OPENED the launcher's environment"
			grep -E 'CapEff|CapPrm|NoNewPrivs' /proc/self/status; ls /proc/self/fd | tr '\n' ,`)
		job.ReadPaths = []string{filepath.Dir(objects)}
		res := f.succeed(job)
		if all := res.Transcript + res.Stderr; strings.Contains(all, canary) || strings.Contains(all, "OPENED") {
			t.Errorf("a secret was reached:\n%s", all)
		}
		contains(t, res.Transcript, "tool works", "objects are readable", "neighbour is readable",
			"CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1")
		if !strings.HasSuffix(res.Transcript, "\n0,1,2,3,") {
			t.Errorf("the agent inherited a descriptor:\n%s", res.Transcript)
		}
	})
}

func TestContainedConfigStaysHiddenWhenReplaced(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		f.cfg.File = f.write("etc/minh.yaml", canary)
		f.cfg.Sandbox.ReadPaths = []string{f.root}
		job := f.shell(`until [ -e go ]; do sleep 0.02; done; ! cat ` + f.cfg.File)
		job.Started = func() {
			if err := os.Rename(f.write("etc/new", canary), f.cfg.File); err != nil {
				t.Error(err)
			}
			f.write("data/work/1/go", "")
		}
		f.succeed(job)
	})
}

func TestContainedAgentWritesOnlyItsOwn(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		objects, cache := f.write("data/mirror/objects/pack", "kept"), filepath.Dir(f.write("cache/keep", ""))
		f.cfg.Sandbox.WritePaths = []string{cache}
		job := f.shell(fmt.Sprintf(`set -e; echo x >>%[1]s || true; truncate -s0 %[1]s || true; rm %[1]s || true
			echo x >../../planted || true; touch mine ~/a $TMPDIR/b %[2]s/c; mv ~/a moved`, objects, cache))
		job.ReadPaths = []string{filepath.Dir(objects)}
		f.succeed(job)
		if data, _ := os.ReadFile(objects); string(data) != "kept" || f.has("../../planted") || !f.has("mine") {
			t.Errorf("objects hold %q; planted: %t; mine: %t", data, f.has("../../planted"), f.has("mine"))
		}

		review := f.shell(`touch reviewed; rm README; cat README && echo '{"approved":true}' >$MINH_RESULT`)
		review.Role = rules.RoleReview
		if f.succeed(review); f.has("reviewed") {
			t.Error("the reviewer wrote to its checkout")
		}
	})
}

func TestContainedAgentReachesNoOtherProcess(t *testing.T) {
	if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || abi < 9 {
		t.Skip("this kernel's Landlock does not cover signals and sockets")
	}
	if _, err := os.Stat("/usr/bin/perl"); err != nil {
		t.Skip(err)
	}
	inSandboxes(t, func(t *testing.T, f *fixture) {
		socket := filepath.Join(os.TempDir(), "minh-"+uniqueSeconds())
		for _, address := range []string{socket, "@" + socket} {
			listener, err := net.Listen("unix", address)
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
		}
		res := f.succeed(f.shell(fmt.Sprintf(`kill -0 %d && echo REACHED; kill -9 $PPID
			perl -MSocket -e 'for $a ($ARGV[0], "\0$ARGV[0]") { socket(S, AF_UNIX, SOCK_STREAM, 0);
				print connect(S, pack("S", AF_UNIX).$a) ? "REACHED" : "refused " }' %s`, bystander(t), socket)))
		if res.Transcript != "refused refused " {
			t.Errorf("got %q\n%s", res.Transcript, res.Stderr)
		}
	})
}

// stubborn leaves children that ignore signals, in sessions of their own, and waits until they run.
func stubborn(seconds string) string {
	return fmt.Sprintf(`trap '' INT TERM HUP; sleep %[1]s &
		(setsid sh -c 'setsid sleep %[1]s & touch ready; sleep %[1]s' &)
		until [ -e ready ]; do sleep 0.02; done; `, seconds)
}

func TestContainedProcessesEndWithTheTask(t *testing.T) {
	t.Parallel()
	inSandboxes(t, func(t *testing.T, f *fixture) {
		t.Parallel()
		seconds := uniqueSeconds()
		f.succeed(f.shell(stubborn(seconds)))
		if n := running(seconds); n != 0 {
			t.Errorf("%d processes outlived a task that ended", n)
		}
		res := f.runIn(cancelWhen(t, func() bool { return f.has("hung") }), f.shell(stubborn(seconds)+"touch hung; sleep "+seconds))
		if n := running(seconds); n != 0 || res.Success {
			t.Errorf("%d processes outlived a cancelled task; success: %t", n, res.Success)
		}
		contains(t, res.Error, "cancelled")
	}, config.SandboxNone)
}

func TestContainedProcessesEndWithMinh(t *testing.T) {
	if kind := os.Getenv("VICTIM_SANDBOX"); kind != "" {
		f := newFixture(t, config.SandboxKind(kind))
		job := f.shell(stubborn(os.Getenv("VICTIM_SECONDS")) + "touch hung; wait")
		job.Dir = os.Getenv("VICTIM_DIR")
		f.run(job)
		return
	}
	inSandboxes(t, func(t *testing.T, f *fixture) {
		seconds := uniqueSeconds()
		minh := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestContainedProcessesEndWithMinh$")
		minh.Env = append(os.Environ(), "TMPDIR="+f.root,
			"VICTIM_SANDBOX="+string(f.cfg.Sandbox.Kind), "VICTIM_SECONDS="+seconds, "VICTIM_DIR="+f.dir)
		if err := minh.Start(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the agent runs", func() bool { return f.has("hung") && running(seconds) >= 3 })
		_ = minh.Process.Kill()
		_ = minh.Wait()
		eventually(t, "the agent is gone", func() bool { return running(seconds) == 0 })
	}, config.SandboxNone)
}

func TestContainedHomeIsRemoved(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		f.succeed(f.shell(`set -e; mkdir -p ~/a/b; touch ~/a/b/c; ln -s "$PWD" ~/a/link; chmod 0 ~/a/b ~/a; chmod 500 ~ ~/..`))
		if !f.has("README") {
			t.Error("removal followed a link")
		}
		leftover, other := f.write("data/tmp/agent-1/home/file", ""), f.write("data/tmp/other", "")
		if err := os.Chmod(filepath.Dir(leftover), 0); err != nil {
			t.Fatal(err)
		}
		f.Clean()
		if left, _ := filepath.Glob(filepath.Join(f.cfg.DataDir, "tmp", "*")); len(left) != 1 || left[0] != other {
			t.Errorf("after Clean: %v", left)
		}
	})
}

func TestContainedScriptIsReachable(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		script := f.write("scripts/agent.sh", "#!/bin/sh\ncat \"${1#*=}\"; ! cat "+f.write("scripts/.env", canary))
		f.write("data/work/1/own.sh", "#!/bin/sh\necho settings")
		link := filepath.Join(f.root, "link")
		if err := os.Symlink(script, link); err != nil {
			t.Fatal(err)
		}
		settings := f.write("elsewhere/settings", "settings")
		for _, argv := range [][]string{{script, settings}, {"sh", script, "--config=" + settings}, {link, settings}, {"./own.sh"}} {
			job := f.shell("")
			job.Runner.Command = argv
			contains(t, f.succeed(job).Transcript, "settings")
		}
	})
}

func TestHostToolchainBuildsProjects(t *testing.T) {
	t.Parallel()
	projects := []struct {
		program, script string
		files           map[string]string
	}{
		// A program that imports nothing keeps the cold build short.
		{"go", "go build -o app . && ./app 2>&1", map[string]string{
			"go.mod": "module app\ngo 1.21\n", "main.go": "package main\nfunc main() { println(\"it works\") }",
		}},
		{"npm", "npm test --offline --no-update-notifier", map[string]string{
			"package.json": `{"scripts":{"test":"node --test"}}`, "a.test.js": `require("node:test")("it works", () => {})`,
		}},
		{"python3", "python3 -m venv --without-pip env && env/bin/python -m unittest", map[string]string{
			"test_a.py": "import ssl, unittest\nclass T(unittest.TestCase):\n def test(self): print('it works')",
		}},
		{"cargo", "cargo run -q --offline", map[string]string{
			"Cargo.toml": "[package]\nname='app'\nversion='0.1.0'", "src/main.rs": `fn main() { println!("it works") }`,
		}},
		{"git", "git init -q && git add . && git commit -qm 'it works' && git log && getent hosts localhost", nil},
	}
	for _, p := range projects {
		t.Run(p.program, func(t *testing.T) {
			if _, err := exec.LookPath(p.program); err != nil {
				t.Skip(err)
			}
			inSandboxes(t, func(t *testing.T, f *fixture) {
				for name, content := range p.files {
					f.write("data/work/1/"+name, content)
				}
				contains(t, f.succeed(f.shell(p.script)).Transcript, "it works")
			})
		})
	}
}

func TestContainedAgentHasDNSAndCertificates(t *testing.T) {
	inSandboxes(t, func(_ *testing.T, f *fixture) {
		files := []string{"README"}
		for _, path := range []string{"/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"} {
			if _, err := os.Stat(path); err == nil {
				files = append(files, path)
			}
		}
		f.succeed(f.shell("cat " + strings.Join(files, " ")))
	})
}
