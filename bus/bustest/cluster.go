package bustest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"minh/bus"
	"minh/config"
	"minh/config/testenv"
)

const (
	loopback = "127.0.0.1"
	user     = "minh"
	patience = time.Minute
)

// Cluster is NATS servers in this process, on loopback, that ask for a password.
// Call its methods from the test's own goroutine.
type Cluster struct {
	t        testing.TB
	password string
	nodes    []*node
}

type node struct {
	dir             string
	port, routePort int
	server          *server.Server // nil while stopped
}

// NewCluster starts n servers, which are stopped when the test ends. One alone is not clustered.
func NewCluster(t testing.TB, n int) *Cluster {
	t.Helper()
	c := &Cluster{t: t, password: rand.Text()}
	ports := testenv.Ports(t, 2*n)
	for i := range n {
		c.nodes = append(c.nodes, &node{dir: t.TempDir(), port: ports[2*i], routePort: ports[2*i+1]})
	}
	t.Cleanup(c.stopAll)
	c.startAll()
	return c
}

// URL lists every server, with the password, as nats.url takes them.
func (c *Cluster) URL() string {
	urls := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		urls[i] = c.address(n.port).String()
	}
	return strings.Join(urls, ",")
}

func (c *Cluster) address(port int) *url.URL {
	return &url.URL{Scheme: "nats", User: url.UserPassword(user, c.password), Host: fmt.Sprintf("%s:%d", loopback, port)}
}

// Config is the settings for a replica that keeps its data on every server.
func (c *Cluster) Config() config.NATS {
	return config.NATS{URL: config.Secret(c.URL()), Replicas: len(c.nodes)}
}

// Open returns a new replica's bus, which is closed when the test ends.
func (c *Cluster) Open() *bus.Bus {
	c.t.Helper()
	return open(c.t, c.Config())
}

// Start starts server i on its old ports and store, unless it is running.
func (c *Cluster) Start(i int) {
	c.t.Helper()
	n := c.nodes[i]
	if n.server != nil {
		return
	}
	opts := &server.Options{
		ServerName: fmt.Sprintf("nats-%d", i),
		Host:       loopback, Port: n.port,
		Username: user, Password: c.password,
		JetStream: true, StoreDir: n.dir, SyncAlways: true, JetStreamMaxStore: 1 << 40,
		NoSigs: true, NoLog: true,
	}
	if len(c.nodes) > 1 {
		opts.Cluster = server.ClusterOpts{Name: "minh", Host: loopback, Port: n.routePort, Username: user, Password: c.password}
		for _, peer := range c.nodes {
			opts.Routes = append(opts.Routes, c.address(peer.routePort))
		}
	}
	s, err := server.NewServer(opts)
	if err != nil {
		c.t.Fatalf("set up NATS server %d: %v", i, err)
	}
	n.server = s
	s.Start()
	if !s.ReadyForConnections(patience) {
		c.t.Fatalf("NATS server %d did not start", i)
	}
}

// AwaitHealthy waits until server i has caught up with the others.
func (c *Cluster) AwaitHealthy(i int) {
	c.t.Helper()
	c.await("a server to catch up", func(s *server.Server) bool { return s == c.nodes[i].server && s.Healthz(nil).Error == "" })
}

// Stop stops server i, unless it is stopped.
func (c *Cluster) Stop(i int) {
	if n := c.nodes[i]; n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
		n.server = nil
	}
}

// StopLeader stops the server that leads the work stream, or the cluster if there is no such stream
// yet, and returns its index.
func (c *Cluster) StopLeader() int {
	c.t.Helper()
	i := c.await("a leader", func(s *server.Server) bool {
		if hasWorkStream(s) {
			return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, workStream)
		}
		return s.JetStreamIsLeader()
	})
	c.Stop(i)
	return i
}

const workStream = "MINH_WORK"

func hasWorkStream(s *server.Server) bool {
	info, err := s.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	return err == nil && slices.ContainsFunc(info.AccountDetails, func(a *server.AccountDetail) bool {
		return slices.ContainsFunc(a.Streams, func(d server.StreamDetail) bool { return d.Name == workStream })
	})
}

// Wipe stops every server, deletes all that they have stored, and starts them again.
func (c *Cluster) Wipe() {
	c.t.Helper()
	c.stopAll()
	for _, n := range c.nodes {
		if err := os.RemoveAll(n.dir); err != nil {
			c.t.Fatalf("delete a NATS store: %v", err)
		}
	}
	c.startAll()
}

func (c *Cluster) startAll() {
	c.t.Helper()
	for i := range c.nodes {
		c.Start(i)
	}
	c.await("the cluster to form", func(s *server.Server) bool {
		return len(c.nodes) == 1 || s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == len(c.nodes)
	})
}

func (c *Cluster) stopAll() {
	for i := range c.nodes {
		c.Stop(i)
	}
}

// await returns the index of the first running server that comes to match.
func (c *Cluster) await(what string, match func(*server.Server) bool) int {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.server != nil && match(n.server) }); i >= 0 {
			return i
		}
	}
	c.t.Fatalf("gave up waiting for %s", what)
	return -1
}
