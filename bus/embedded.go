package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// ErrLocked is Open's error when another process is using the data directory.
var ErrLocked = errors.New("another minh process is using the data directory")

const (
	// startRoom is the free space that the server must have in order to start.
	startRoom = 1 << 20
	// repairPause separates attempts to bring a failed store back.
	repairPause = 2 * time.Second
)

// embedded is the in-process server. After one failed write NATS refuses all further writes to
// that stream until it restarts, so supervise replaces the server once the disk has room again.
type embedded struct {
	dir     string
	lock    *flock.Flock
	warn    func(msg string, err error, args ...any)
	alarm   chan struct{} // the server has logged an error
	current atomic.Pointer[server.Server]
	fault   atomic.Pointer[error]
}

func startEmbedded(dir string, warn func(string, error, ...any)) (*embedded, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the NATS store: %w", err)
	}
	// NATS takes no lock of its own, and two servers on one directory lose each other's writes.
	e := &embedded{dir: dir, lock: flock.New(filepath.Join(dir, "lock")), warn: warn, alarm: make(chan struct{}, 1)}
	locked, err := e.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the NATS store: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("%w: %s", ErrLocked, dir)
	}
	if err := e.restart(); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

// restart starts a server in place of any that is running. While the disk is full it leaves the
// old one, which can still be read.
func (e *embedded) restart() error {
	probe := filepath.Join(e.dir, "room")
	err := os.WriteFile(probe, make([]byte, startRoom), 0o600)
	_ = os.Remove(probe) // if it stays, the next start overwrites it
	if err != nil {
		return fmt.Errorf("the NATS store cannot be written: %w", err)
	}
	e.stop()
	s, err := server.NewServer(&server.Options{
		ServerName: "minh",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   e.dir,
		SyncAlways: true,
		// Each stream has its own cap. By default their sum must fit in the space free at start.
		JetStreamMaxStore: 1 << 50,
	})
	if err != nil {
		return fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	log := &serverLog{embedded: e}
	s.SetLogger(log, false, false)
	e.current.Store(s)
	s.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		return fmt.Errorf("start the embedded NATS server: %w", *fatal)
	}
	if !s.ReadyForConnections(setupTimeout) {
		return errors.New("the embedded NATS server did not start in time")
	}
	return nil
}

func (e *embedded) supervise(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.alarm:
		}
		// A stream logs its failure before it records it.
		if !sleep(ctx, 50*time.Millisecond) {
			return
		}
		e.repair(ctx, writeFailure(e.current.Load()))
	}
}

// writeFailure looks for the faults that a restart cures.
func writeFailure(s *server.Server) error {
	for _, fault := range s.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if fault.Type == server.HealthzErrorJetStream || strings.Contains(fault.Error, "write error") {
			return errors.New(fault.Error)
		}
	}
	return nil
}

// storeFault says why the embedded server cannot be written to, if it cannot.
func (b *Bus) storeFault() error {
	if b.server != nil {
		if fault := b.server.fault.Load(); fault != nil {
			return *fault
		}
	}
	return nil
}

func (e *embedded) repair(ctx context.Context, cause error) {
	defer e.fault.Store(nil)
	for cause != nil {
		e.fault.Store(new(cause))
		e.warn("the NATS store has failed, and will be reopened once it can be written", cause)
		if !sleep(ctx, repairPause) {
			return
		}
		cause = e.restart()
	}
}

// InProcessConn lets the client reconnect to whichever server is current.
func (e *embedded) InProcessConn() (net.Conn, error) { return e.current.Load().InProcessConn() }

func (e *embedded) stop() {
	if s := e.current.Load(); s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

func (e *embedded) close() error {
	e.stop()
	return e.lock.Unlock()
}

// serverLog passes on the server's warnings and errors.
type serverLog struct {
	embedded *embedded
	fatal    atomic.Pointer[error]
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, v ...any) {
	if strings.Contains(format, "outdated") {
		return // it rebuilds an index, as it does after every crash
	}
	l.embedded.warn("the embedded NATS server gave a warning", fmt.Errorf(format, v...))
}

func (l *serverLog) Errorf(format string, v ...any) {
	l.embedded.warn("the embedded NATS server reported an error", fmt.Errorf(format, v...))
	select {
	case l.embedded.alarm <- struct{}{}:
	default:
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.Store(new(fmt.Errorf(format, v...)))
}
