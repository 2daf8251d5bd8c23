// Package bustest starts real NATS servers for tests.
package bustest

import (
	"log/slog"
	"testing"

	"minh/bus"
	"minh/config"
)

// Embedded returns a bus on a server of its own, which is closed when the test ends.
func Embedded(t testing.TB) *bus.Bus {
	t.Helper()
	return open(t, config.NATS{})
}

func open(t testing.TB, cfg config.NATS) *bus.Bus {
	t.Helper()
	b, err := bus.Open(t.Context(), cfg, t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatalf("open the bus: %v", err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("close the bus: %v", err)
		}
	})
	return b
}
