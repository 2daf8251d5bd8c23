package bench

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
)

// peer is another program that receives webhooks.
type peer struct {
	url  string
	stop func()
}

func startPeer(b *testing.B, path string, command func(port string) *exec.Cmd) peer {
	l := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(b)
	address := l.Addr().(*net.TCPAddr)
	must(b, l.Close())
	cmd := command(strconv.Itoa(address.Port))
	must(b, cmd.Start())
	stop := func() {
		_ = cmd.Process.Kill() // also called once it is gone
		_ = cmd.Wait()
	}
	b.Cleanup(stop)
	rig.Eventually(b, cmd.Path+" listens", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return peer{"http://" + address.String() + path, stop}
}

// startWebhook runs Debian's webhook server, which checks the same signature and runs true. Unless
// told to wait it answers first, and under load then runs few of the commands and piles up the rest.
func startWebhook(b *testing.B, wait bool) peer {
	hooks := filepath.Join(b.TempDir(), "hooks.json")
	must(b, os.WriteFile(hooks, fmt.Appendf(nil, `[{"id": "main", "execute-command": "/bin/true",
		"include-command-output-in-response": %t, "trigger-rule-mismatch-http-response-code": 401,
		"trigger-rule": {"match": {"type": "payload-hmac-sha256", "secret": %q, "parameter": {"source": "header", "name": "X-Gitea-Signature"}}}}]`,
		wait, rig.HookSecret), 0o600))
	return startPeer(b, "/hooks/main", func(port string) *exec.Cmd {
		return exec.Command(testenv.Tool(b, "webhook"), "-ip", "127.0.0.1", "-port", port, "-hooks", hooks)
	})
}

// startProbot runs an app with one empty handler on Node's own server. It checks the signature and stores nothing.
func startProbot(b *testing.B) peer {
	const app = `
import { createServer } from "node:http";
import { Probot, createNodeMiddleware } from "probot";
const probot = new Probot({ githubToken: "unused", secret: process.argv[1], logLevel: "error" });
const middleware = await createNodeMiddleware((app) => app.onAny(async () => {}), { probot, webhooksPath: "/hook" });
createServer(middleware).listen(Number(process.argv[2]), "127.0.0.1");`
	return startPeer(b, "/hook", func(port string) *exec.Cmd {
		cmd := exec.Command("node", "--input-type=module", "-e", app, rig.HookSecret, port)
		cmd.Dir, cmd.Env, cmd.Stderr = filepath.Dir(testenv.Tool(b, "probot")), []string{"NODE_ENV=production"}, os.Stderr
		return cmd
	})
}
