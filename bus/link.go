package bus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"minh/config"
)

// patience is how long calls wait for a reconnect. Past it they fail at once.
const patience = 2 * time.Second

var errAway = errors.New("not connected to NATS")

// link is the connection, and what is known of its ups and downs.
type link struct {
	conn *nats.Conn

	mu      sync.Mutex
	session context.Context // ends at the next disconnect
	drop    context.CancelCauseFunc
	lost    time.Time
}

func (b *Bus) connect(cfg config.NATS) (*link, error) {
	l := &link{}
	l.session, l.drop = context.WithCancelCause(context.Background())
	opts := []nats.Option{
		nats.Name("minh " + b.host),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A write held back and sent later could land after its caller has given up.
		nats.ReconnectBufSize(-1),
		// minh contacts only the addresses in its configuration.
		nats.IgnoreDiscoveredServers(),
		nats.PingInterval(3 * time.Second),
		nats.FlusherTimeout(callTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			l.disconnected()
			b.warn("lost the connection to NATS", err)
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			if b.throttle.Allow("reconnected") {
				b.log.Info("connected to NATS again")
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.warn("NATS reported an error", err) }),
	}
	if b.server != nil {
		opts = append(opts, nats.InProcessServer(b.server))
	} else if cfg.Credentials != "" {
		opts = append(opts, nats.UserCredentials(cfg.Credentials))
	}
	conn, err := nats.Connect(cfg.URL.Reveal(), opts...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New("connect to NATS: nats.url is not a valid URL")
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	if err := checkVersion(conn.ConnectedServerVersion()); err != nil {
		conn.Close()
		return nil, err
	}
	l.conn = conn
	return l, nil
}

func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 12 {
		return fmt.Errorf("the NATS server is version %q: minh needs 2.12 or later, for scheduled messages", version)
	}
	return nil
}

func (l *link) disconnected() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(errAway)
	l.session, l.drop = context.WithCancelCause(context.Background())
	l.lost = time.Now()
}

// current returns a context that ends at the next disconnect.
func (l *link) current() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}

// await returns once there is a connection, or when it is no longer worth waiting for one.
func (l *link) await(ctx context.Context) error {
	for !l.conn.IsConnected() {
		// The first pause also lets the disconnect handler note the time.
		awake := sleep(ctx, 10*time.Millisecond)
		l.mu.Lock()
		away := time.Since(l.lost)
		l.mu.Unlock()
		if !awake || away > patience {
			return errAway
		}
	}
	return nil
}

func (l *link) close() {
	if l.conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = l.conn.FlushWithContext(ctx) // an ack that is lost only causes a redelivery
	}
	l.conn.Close()
}
