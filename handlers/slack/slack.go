// Package slack lets people ask for, confirm and follow minh's work in Slack. What comes in and what
// goes out both pass through stored queues, so neither Slack nor minh ever waits for the other.
package slack

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"minh/bus"
	"minh/config"
	"minh/handlers/ops"
)

const (
	// consumer is the bot's name on the activity stream.
	consumer = "slack"
	// keep is how long a message waits for Slack, and how long a request or a thread is remembered.
	keep       = 7 * 24 * time.Hour
	apiTimeout = 15 * time.Second
)

// Options is what the bot works with.
type Options struct {
	Config   *config.Live
	Operator ops.Operator
	Bus      *bus.Bus
	Activity *bus.Log
	Log      *slog.Logger
}

// Bot is minh in Slack. Every replica runs one.
type Bot struct {
	config   *config.Live
	operator ops.Operator
	activity *bus.Log
	log      *slog.Logger
	throttle *bus.Throttle
	api      *slackapi.Client
	words    words
	now      func() time.Time

	inbox  *queue[request]
	outbox *queue[message]
	offers *bus.Table[offer]

	self     atomic.Pointer[string] // the bot's user id, once Slack has told it
	readers  *semaphore.Weighted
	limiters sync.Map // channel to *rate.Limiter
}

// Enabled reports whether the settings turn the bot on.
func Enabled(c config.Slack) bool { return c.BotToken != "" }

// Open prepares the bot's tables and its consumer. It makes no request to Slack.
func Open(ctx context.Context, o Options) (*Bot, error) {
	b := &Bot{
		config: o.Config, operator: o.Operator, activity: o.Activity, log: o.Log, throttle: bus.NewThrottle(),
		api: newClient(o.Config.Get().Slack), words: words{o.Config.Redact}, now: time.Now,
		readers: semaphore.NewWeighted(maxReaders),
	}
	g, opening := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		b.inbox, err = openQueue[request](opening, o.Bus, "slack-inbox", b.warn)
		return err
	})
	g.Go(func() (err error) {
		b.outbox, err = openQueue[message](opening, o.Bus, "slack-outbox", b.warn)
		return err
	})
	g.Go(func() (err error) {
		b.offers, err = bus.OpenTable[offer](opening, o.Bus, "slack-previews", bus.TableOptions{MaxAge: keep})
		return err
	})
	g.Go(func() error { return o.Activity.Declare(opening, consumer) })
	if err := g.Wait(); err != nil {
		return nil, fmt.Errorf("open the Slack bot: %w", err)
	}
	return b, nil
}

// Run answers and posts until ctx ends, and then returns nil. No failure of Slack's ends it.
func (b *Bot) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() { b.identify(ctx) })
	wg.Go(func() { b.inbox.run(ctx, b.answerNext) })
	wg.Go(func() { b.outbox.run(ctx, b.postNext) })
	if b.config.Get().Slack.AppToken != "" {
		wg.Go(func() { b.listen(ctx) })
	}
	return b.activity.Consume(ctx, consumer, b.announce)
}

func newClient(c config.Slack) *slackapi.Client {
	options := []slackapi.Option{
		slackapi.OptionAppLevelToken(c.AppToken.Reveal()),
		slackapi.OptionHTTPClient(&http.Client{
			Timeout: apiTimeout,
			// The token is in the body, which a redirect would carry to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
	}
	if c.APIURL != "" {
		options = append(options, slackapi.OptionAPIURL(strings.TrimRight(c.APIURL, "/")+"/"))
	}
	return slackapi.New(c.BotToken.Reveal(), options...)
}

// identify learns the bot's own user id. Nothing waits for it, so `pause` works while Slack's API is down.
func (b *Bot) identify(ctx context.Context) {
	for pause := firstPause; ; pause = longer(pause) {
		auth, err := b.api.AuthTestContext(ctx)
		if err == nil {
			b.self.Store(&auth.UserID)
			return
		}
		b.warn(ctx, "cannot sign in to Slack", err)
		if !sleep(ctx, pause) {
			return
		}
	}
}

// warn logs a failure once a minute at most, and not at all if a shutdown caused it.
func (b *Bot) warn(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && b.throttle.Allow(what) {
		b.log.Warn(what, "error", b.config.Redact(err.Error()))
	}
}

const firstPause = 250 * time.Millisecond

func longer(pause time.Duration) time.Duration { return min(2*pause, 30*time.Second) }

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
