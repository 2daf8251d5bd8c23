package faults

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"minh/config"
	"minh/forge/gitlab/sim"
)

func TestFullDisk(t *testing.T) { fullDisk(t, shortOutage) }

func TestSoakWithAFullDisk(t *testing.T) { fullDisk(soaking(t), longOutage) }

func fullDisk(t *testing.T, length time.Duration) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, config.NATS{})
	disk := x.dataDir(0)
	x.must(os.Mkdir(disk, 0o700))
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=32m,mode=700"); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(disk, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	ballast := filepath.Join(disk, "ballast")
	x.outage(length, func() {
		if os.WriteFile(ballast, make([]byte, 32<<20), 0o600) == nil {
			t.Fatal("the disk did not fill")
		}
	}, func() { x.must(os.Remove(ballast)) })
}
