package demo

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/slack/slacktest"
)

// natsPassword is of the kind that NATS takes for a number unless it is quoted.
const natsPassword = "12e4f09c7a"

// startNATS runs a file from deploy on the real server, changing only its addresses and its directory.
func startNATS(t *testing.T, file string, routePort int) *server.Server {
	opts := rig.Must(server.ProcessConfigFile(filepath.Join(testenv.Root(), "deploy", file)))(t)
	if !opts.SyncAlways || opts.HTTPHost != "127.0.0.1" {
		t.Errorf("%s: syncs every write: %t; monitoring on %q", file, opts.SyncAlways, opts.HTTPHost)
	}
	opts.Host, opts.Port, opts.HTTPPort, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, 0, t.TempDir(), true
	if routePort != 0 {
		opts.Cluster.Host, opts.Cluster.Port = "127.0.0.1", routePort
	}
	s := rig.Must(server.NewServer(opts))(t)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(rig.Patience) {
		t.Fatal("NATS did not start")
	}
	return s
}

func natsURL(s *server.Server) string { return "nats://minh:" + natsPassword + "@" + s.Addr().String() }

// setPassword gives NATS its password in the form that compose.yaml does.
func setPassword(t *testing.T) {
	if compose := read(t, "compose.yaml"); !strings.Contains(compose, `NATS_PASSWORD: '"${NATS_PASSWORD}"'`) {
		t.Error("compose.yaml does not quote the password for NATS")
	}
	t.Setenv("NATS_PASSWORD", `"`+natsPassword+`"`)
}

func read(t testing.TB, path string) string {
	return string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), path)))(t))
}

// bounced gives the janitor something to do, and waits until a service knows of n actions.
func bounced(w *rig.World, s *rig.Service, n int) {
	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Design the empty list", Labels: []string{"area:design"}})
	rig.Eventually(w.T, "the janitor acts", func() bool {
		_, history := get(w.T, s.URL+"/janitor/history", rig.APIToken) // a cluster may be choosing a leader
		return strings.Count(history, `"bounce"`) == n
	})
}

const healing = "janitor: {mode: auto-heal, grace: 0}\n"

func TestTheNATSSettingsHoldMinhsStore(t *testing.T) {
	setPassword(t)
	node := startNATS(t, "nats.conf", 0)
	for _, account := range []string{"", "minh:wrong@"} {
		if _, err := nats.Connect("nats://" + account + node.Addr().String()); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting as %q: %v", account, err)
		}
	}
	w := shared.World(t, shared.GitLab(t, sim.Free))
	// With Slack, which has streams of its own.
	w.Configure(fmt.Sprintf(healing+"nats: {url: %q}\nslack: {bot_token: %q, signing_secret: unused-secret, api_url: %q}",
		natsURL(node), slacktest.BotToken, slacktest.New(t).Config().APIURL))
	s := w.Start()
	bounced(w, s, 1)

	use := rig.Must(node.Jsz(nil))(t)
	if 2*use.ReservedStore > uint64(use.Config.MaxStore) {
		t.Errorf("the streams' caps take %d of %d bytes, which leaves little room for an upgrade", use.ReservedStore, use.Config.MaxStore)
	}
	if caps := fmt.Sprintf("%g GiB", float64(use.ReservedStore)/(1<<30)); !strings.Contains(read(t, "docs/operations.md"), caps) {
		t.Errorf("docs/operations.md does not say that the caps add up to %s", caps)
	}
	s.Stop()
}

func TestTwoReplicasShareAClusterThatLosesANode(t *testing.T) {
	setPassword(t)
	var (
		held         []net.Listener
		routes, urls []string
		nodes        []*server.Server
	)
	for range 3 {
		l := occupy(t)
		held, routes = append(held, l), append(routes, fmt.Sprintf(`"nats://route:%s@%s"`, natsPassword, l.Addr()))
	}
	t.Setenv("NATS_ROUTES", "["+strings.Join(routes, ", ")+"]")
	t.Setenv("NATS_ROUTE_PASSWORD", `"`+natsPassword+`"`)
	for i, l := range held {
		t.Setenv("NATS_NAME", fmt.Sprintf("nats-%d", i+1))
		l.Close()
		node := startNATS(t, "nats-cluster.conf", l.Addr().(*net.TCPAddr).Port)
		nodes, urls = append(nodes, node), append(urls, natsURL(node))
	}
	rig.Eventually(t, "the cluster forms", func() bool {
		return len(nodes[0].JetStreamClusterPeers())+len(nodes[1].JetStreamClusterPeers())+len(nodes[2].JetStreamClusterPeers()) == 3
	})

	w := shared.World(t, shared.GitLab(t, sim.Free))
	w.Configure(fmt.Sprintf(healing+"nats: {url: %q, replicas: 3}", strings.Join(urls, ",")))
	first := w.Start()
	w.Env = append(w.Env, "MINH_DATA_DIR="+t.TempDir())
	second := w.Start()
	bounced(w, first, 1)

	first.Stop()
	nodes[0].Shutdown()
	rig.Eventually(t, "the replica that is left is ready", func() bool {
		_, err := second.Status(t.Context())
		ready, _ := get(t, second.URL+"/readyz", "")
		return err == nil && ready == http.StatusOK
	})
	bounced(w, second, 2)
}
