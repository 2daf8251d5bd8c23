package config

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const switchedOff = oneForge + "janitor: {enabled: false}\n"

func live(t *testing.T, src Source) *Live {
	t.Helper()
	first, err := Load(src)
	must(t, err)
	return NewLive(src, first, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func TestReloadAppliesAllButRestartKeys(t *testing.T) {
	src := source(t, oneForge)
	l := live(t, src)
	first := l.Get()
	var calls [][2]*Config
	l.OnChange(func(old, now *Config) { calls = append(calls, [2]*Config{old, now}) })
	l.AddSecret("generated-token")

	write(t, src.File, strings.Replace(switchedOff, "forge-token", "rotated-token", 1)+
		"listen: ':1'\ndata_dir: /d\napi_token: later-token\nnats: {url: 'nats://n'}\nslack: {bot_token: b, channel: C1}")
	must(t, l.Reload())
	must(t, l.Reload())

	want := *first
	want.Janitor.Enabled, want.Slack.Channel = false, "C1"
	want.Forges = []Forge{first.Forges[0]}
	want.Forges[0].Token = "rotated-token"
	equal(t, calls, [][2]*Config{{first, &want}})
	equal(t, l.Get(), &want)
	var warnings []string
	for _, key := range []string{"listen", "data_dir", "api_token", "nats.url", "slack.bot_token"} {
		warnings = append(warnings, key+" has changed and needs a restart")
	}
	equal(t, l.Warnings(), warnings)
	equal(t, l.Redact("forge-token rotated-token generated-token"), "[redacted] [redacted] [redacted]")

	write(t, src.File, oneForge)
	must(t, l.Reload())
	equal(t, l.Warnings(), nil)
}

func TestBadReloadKeepsTheLastGoodSettings(t *testing.T) {
	const openNATS = "nats: {url: 'nats://n'}\n"
	for name, text := range map[string]string{
		"missing": "", "empty": "", "comment": "# minh\n", "no projects": "forges:\n", "cut": oneForge[:40],
		"typo":                          oneForge + "janitr: {}",
		"agents on the open connection": oneForge + "nats: {url: 'nats://u:p@n'}\nself_maintenance: {enabled: true}",
	} {
		t.Run(name, func(t *testing.T) {
			// The file is found by its default name, whose absence is no fault at the start.
			src := source(t, switchedOff+openNATS)
			t.Chdir(filepath.Dir(src.File))
			src.File = ""
			l := live(t, src)
			first := l.Get()

			write(t, defaultFile, text)
			if name == "missing" {
				must(t, os.Remove(defaultFile))
			}
			if l.Reload() == nil || l.Err() == nil || l.Get() != first || len(l.Warnings()) == 0 {
				t.Errorf("error %v, warnings %q, settings %+v", l.Err(), l.Warnings(), l.Get())
			}
			write(t, defaultFile, switchedOff+openNATS)
			must(t, l.Reload())
			must(t, l.Err())
		})
	}
}

func TestEmptiedFileWithProjectsInTheEnvironment(t *testing.T) {
	src := source(t, "janitor: {enabled: false}", "MINH_GITLAB_TOKEN=t", "MINH_GITLAB_PROJECT=a/b")
	l := live(t, src)
	write(t, src.File, "")
	if l.Reload() == nil || l.Get().Janitor.Enabled {
		t.Error("an empty file switched the janitor on")
	}
	must(t, live(t, src).Reload()) // one that was always empty is no fault
}

func TestFixedNeverReloads(t *testing.T) {
	c := load(t, oneForge)
	l := Fixed(c)
	write(t, c.File, switchedOff)
	must(t, l.Reload())
	equal(t, l.Get().Janitor.Enabled, true)
	equal(t, l.Redact("forge-token"), Mask)
}

func background(t *testing.T, run func(context.Context)) {
	var wg sync.WaitGroup
	wg.Go(func() { run(t.Context()) })
	t.Cleanup(wg.Wait)
}

func TestWatchFollowsEveryWayOfSaving(t *testing.T) {
	for name, save := range map[string]func(t *testing.T, file, text string){
		"in place": func(t *testing.T, file, text string) { write(t, file, text) },
		"rename over": func(t *testing.T, file, text string) {
			write(t, file+".new", text)
			must(t, os.Rename(file+".new", file))
		},
		"move away and create": func(t *testing.T, file, text string) {
			must(t, os.Rename(file, file+"~"))
			write(t, file, text)
		},
		"kubernetes": func(t *testing.T, file, text string) {
			dir := filepath.Dir(file)
			revision, err := os.MkdirTemp(dir, "..revision")
			must(t, err)
			write(t, revision+"/minh.yaml", text)
			must(t, os.Symlink(revision, dir+"/..data_tmp"))
			must(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
			if _, err := os.Readlink(file); err != nil {
				must(t, os.Remove(file))
				must(t, os.Symlink("..data/minh.yaml", file))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			src := source(t, oneForge)
			l := live(t, src)
			changes := make(chan int, 8)
			l.OnChange(func(_, now *Config) { changes <- now.Janitor.MaxHeals })
			background(t, l.Watch)
			for heals := range 3 {
				save(t, src.File, fmt.Sprintf("%sjanitor: {max_heals: %d}", oneForge, heals*10))
				select {
				case got := <-changes:
					equal(t, got, heals*10)
				case <-time.After(time.Minute):
					t.Fatalf("save %d went unnoticed: %v", heals, l.Err())
				}
			}
		})
	}
}

func TestPollingWaitsForASaveToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := source(t, switchedOff)
		l := live(t, src)
		var seen []Janitor
		l.OnChange(func(_, now *Config) { seen = append(seen, now.Janitor) })
		background(t, func(ctx context.Context) { l.follow(ctx, src.File, nil) })

		time.Sleep(pollInterval - time.Millisecond)
		write(t, src.File, oneForge) // valid so far, and without the kill switch
		time.Sleep(settleTime / 2)
		write(t, src.File, oneForge+"janitor: {enabled: false, max_heals: 1}")
		time.Sleep(2 * pollInterval)
		synctest.Wait()

		want := Default().Janitor
		want.Enabled, want.MaxHeals = false, 1
		equal(t, seen, []Janitor{want})
	})
}
