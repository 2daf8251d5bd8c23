package store_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus"
	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

var writeStore = flag.String("write-store", "", "first write a store as testdata/NAME.tar.gz")

// recordsFile, beside the store in each archive, is what the version that wrote it read back.
const recordsFile = "records.json"

func TestStoresOfEarlierVersionsOpen(t *testing.T) {
	if *writeStore != "" {
		dir := t.TempDir()
		with(t, dir, writeAll)
		with(t, dir, func(ctx context.Context, s *store.Store) {
			check(os.WriteFile(filepath.Join(dir, recordsFile), readAll(ctx, s), 0o600))
		})
		tar(t, "-czf", filepath.Join("testdata", *writeStore+".tar.gz"), "-C", dir, ".")
	}
	archives := must(filepath.Glob("testdata/*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("there is no store under testdata")
	}
	for _, archive := range archives {
		dir := t.TempDir()
		tar(t, "-xzf", archive, "-C", dir, "--no-same-owner")
		with(t, dir, func(ctx context.Context, s *store.Store) {
			var then, now any
			check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, recordsFile))), &then))
			check(json.Unmarshal(readAll(ctx, s), &now))
			holds(t, archive, now, then)
			same(t, "waiting work", waiting(ctx, s), []string{"issue-1", "issue-2"})
		})
	}
}

func tar(t *testing.T, args ...string) {
	if out, err := exec.CommandContext(t.Context(), "tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
}

// with opens a store on a clock that always starts at the same time, so that no record ages out.
func with(t *testing.T, dir string, f func(context.Context, *store.Store)) {
	synctest.Test(t, func(t *testing.T) {
		b := must(bus.Open(t.Context(), config.NATS{}, dir, slog.New(slog.DiscardHandler)))
		defer time.Sleep(time.Hour) // the server's timers run out
		defer b.Close()
		s := must(store.Open(t.Context(), b))
		defer s.Close()
		f(t.Context(), s)
	})
}

// holds compares decoded JSON, in which a later version may have more fields.
func holds(t *testing.T, path string, now, then any) {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key := range then {
			holds(t, path+"."+key, now[key], then[key])
		}
	case []any:
		now, _ := now.([]any)
		same(t, path+": length", len(now), len(then))
		for i := range min(len(now), len(then)) {
			holds(t, fmt.Sprint(path, ".", i), now[i], then[i])
		}
	default:
		same(t, path, now, then)
	}
}

// fill gives every field of a record a value.
func fill[T any](record *T) error {
	fillValue(reflect.ValueOf(record).Elem(), "x")
	return nil
}

func fillValue(v reflect.Value, name string) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Now().UTC()))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			fillValue(value, field.Name)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillValue(v.Elem(), name)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillValue(v.Index(0), name)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillValue(key, name)
		fillValue(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.String:
		v.SetString(name)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(len(name)).Convert(v.Type()))
	}
}

func full[T any]() (record T) {
	check(fill(&record))
	return record
}

const consumer = "dispatch"

func writeAll(ctx context.Context, s *store.Store) {
	p := in("acme/api")
	must(s.UpdateIssue(ctx, store.Ref{Project: p, Number: 1}, fill))
	must(s.UpdateTask(ctx, "own", false, func(t *rules.Task) error { *t = full[rules.Task](); t.External = false; return nil }))
	must(s.UpdateTask(ctx, "theirs", true, fill))
	must(s.Notes(consumer, p).Update(ctx, 1, fill))
	must(s.UpdateSweep(ctx, p, fill))
	must(s.UpdateControl(ctx, fill))
	must(s.UpdateRun(ctx, "run", fill))
	for _, task := range []string{"charged", "reserved"} {
		check(s.Reserve(ctx, store.Today(), store.Want{Task: task, USD: 2, Run: true}, config.SelfMaintenance{MaxDailyUSD: 9}))
	}
	must(s.Charge(ctx, store.Today(), "charged", 0.5))
	check(s.Windows.Mark(ctx, "window", time.Now().Add(time.Hour)))
	check(s.PutLogs(ctx, "own", full[ops.Logs]()))
	check(s.Bundles().Put(ctx, "own", []byte("bundle")))

	entry := full[ops.Entry]()
	entry.ID = 0
	must(s.TellJanitor(ctx, "", entry))
	check(s.TellTask(ctx, full[rules.Task]()))
	check(s.TellReview(ctx, "", ops.ReviewEvent{Subject: entry.Subject, Outcome: rules.Merge}))
	check(s.TellRun(ctx, ops.RunSkipped, full[ops.Run](), new(full[ops.RunItem]())))
	check(s.TellNotice(ctx, "", ops.NoticeParked, &entry.Subject, "why"))

	check(s.Bus.Declare(ctx, consumer))
	check(s.Bus.Publish(ctx, p.String(), "issue-1"))
	check(s.Bus.Schedule(ctx, consumer, p.String(), time.Now().Add(time.Minute), "issue-2"))
}

func found[T any](record T, ok bool, err error) T {
	if check(err); !ok {
		panic(fmt.Sprintf("the store has no %T", record))
	}
	return record
}

func readAll(ctx context.Context, s *store.Store) []byte {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	p := in("acme/api")
	window, ok := errors.AsType[*bus.Taken](s.Windows.Peek(ctx, "window", time.Now()))
	records := map[string]any{
		"issue":      must(s.Issue(ctx, store.Ref{Project: p, Number: 1})),
		"tasks":      []rules.Task{must(s.Task(ctx, "own")), must(s.Task(ctx, "theirs"))},
		"note":       found(s.Notes(consumer, p).Get(ctx, 1)),
		"sweep":      must(s.Sweep(ctx, p)),
		"control":    must(s.Control(ctx)),
		"run":        found(s.Run(ctx, "run")),
		"spend":      must(s.Spend(ctx, store.Today(), config.SelfMaintenance{})),
		"window":     found(window, ok, nil),
		"transcript": must(s.Logs(ctx, "own")),
		"bundle":     must(s.Bundles().Get(ctx, "own")),
		"history":    must(s.History(ctx, ops.HistoryQuery{})),
	}
	var events []json.RawMessage
	last, end := must(s.LastEvent(ctx)), errors.New("the end")
	if err := s.Follow(ctx, 0, func(e ops.Event) error {
		if events = append(events, e.JSON); e.ID == last {
			return end
		}
		return nil
	}); !errors.Is(err, end) {
		panic(err)
	}
	records["events"] = events
	return must(json.MarshalIndent(records, "", " "))
}

// waiting returns the keys of the event and the wait that writeAll left.
func waiting(ctx context.Context, s *store.Store) (keys []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	check(s.Bus.Consume(ctx, consumer, func(_ context.Context, b bus.Batch) error {
		keys = append(keys, b.Keys...)
		return nil
	}))
	return slices.Compact(keys)
}
