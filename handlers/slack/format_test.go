package slack

import (
	"context"
	"encoding/json"
	"testing"

	"minh/bus"
	"minh/bus/bustest"
)

// These are records as they have been stored. Add to them, and never change one.
func TestRecordsOfEarlierVersionsAreReadWhole(t *testing.T) {
	b := bustest.Embedded(t)
	w := newWorld(t)
	bot := w.open(b)
	readsWhole(t, b, "slack-inbox", bot.inbox.table.Get,
		`{"lane":"pause","at":"2027-01-02T10:00:00Z","item":{"intent":{"verb":"cancel","targets":["#1"]},"user":"U1",`+
			`"thread":{"channel":"C1","ts":"1.1"},"ts":"1.2","offer":"1.1","overheard":true}}`)
	readsWhole(t, b, "slack-outbox", bot.outbox.table.Get,
		`{"lane":"C1","at":"2027-01-02T10:00:00Z","item":{"to":{"channel":"C1","ts":"1.1"},"text":"Done.","offer":"1.1","flag":true}}`)
	readsWhole(t, b, "slack-previews", bot.offers.Get,
		`{"id":"1.1","text":"Preview","targets":["#1"],"state":"open","shown":"2027-01-02T10:00:00Z"}`)
}

func readsWhole[T any](t *testing.T, b *bus.Bus, name string, get func(context.Context, string) (T, bool, error), stored string) {
	t.Helper()
	raw, err := bus.OpenTable[json.RawMessage](t.Context(), b, name, bus.TableOptions{MaxAge: keep})
	if err == nil {
		err = raw.Put(t.Context(), "key", json.RawMessage(stored))
	}
	if err != nil {
		t.Fatal(err)
	}
	record, _, err := get(t.Context(), "key")
	if got, _ := json.Marshal(record); err != nil || string(got) != stored {
		t.Errorf("%s: got %s, %v; want %s", name, got, err, stored)
	}
}
