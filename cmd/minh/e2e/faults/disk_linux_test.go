package faults

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"minh/bus/bustest"
	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/forge/gitlab/sim"
)

func TestFullDisk(t *testing.T) { fullDisk(t, shortOutage) }

func TestSoakWithAFullDisk(t *testing.T) { fullDisk(soaking(t), longOutage) }

func fullDisk(t *testing.T, length time.Duration) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, config.NATS{})
	fill, empty := x.smallDisk()
	x.outage(length, fill, empty)
}

func TestFullDiskBesideAnOutsideStore(t *testing.T) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, bustest.NewCluster(t, 1).Config())
	fill, empty := x.smallDisk()
	x.limit.Store(100)
	x.begin()
	caught := x.tell("fixed", true)
	x.started(caught, 1)
	x.upsets.Add(1)
	fill()
	x.release(caught)
	rig.Eventually(t, "status says why the task waits", func() bool {
		return strings.Contains(strings.Join(x.service().State().Warnings, "\n"), "disk of the data directory is full")
	})
	empty()
	x.pass()
}

// smallDisk mounts one as the data directory.
func (x *trial) smallDisk() (fill, empty func()) {
	disk := x.dataDir(0)
	x.must(os.Mkdir(disk, 0o700))
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=32m,mode=700"); err != nil {
		x.t.Skipf("cannot mount a small disk: %v", err)
	}
	x.t.Cleanup(func() {
		if err := syscall.Unmount(disk, syscall.MNT_DETACH); err != nil {
			x.t.Error(err)
		}
	})
	ballast := filepath.Join(disk, "ballast")
	return func() {
		if os.WriteFile(ballast, make([]byte, 32<<20), 0o600) == nil {
			x.t.Fatal("the disk did not fill")
		}
	}, func() { x.must(os.Remove(ballast)) }
}
