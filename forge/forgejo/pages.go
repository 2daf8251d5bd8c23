package forgejo

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

const (
	pageSize = 50
	// A server can be set to cut pages shorter than pageSize. Where no total says so, only a page
	// shorter than this is taken for the last.
	shortestFullPage = 10
	maxPages         = 2000
	maxPasses        = 4
	// commitLag is how long after its timestamp a change may come to show.
	commitLag = 2 * time.Second
)

var (
	errShifted = errors.New("the list kept changing while it was read")
	errEndless = errors.New("the list has no end")
)

// list reads something that the forge hands out in pages.
type list[T any] struct {
	what string
	page func(api, gitea.ListOptions) ([]*T, *gitea.Response, error)
	id   func(*T) int64 // optional: drops an item that a shifting list shows twice

	size     int             // default pageSize
	enough   func([]*T) bool // optional: stops before the end
	maxReads int             // optional: ErrTooMany beyond it

	reads int
	// next is the forge's time before which every change was visible to the first request.
	next time.Time
}

// read returns every item. Pages are offsets, so when one item leaves another could slip between
// two pages: then it starts again.
func (l *list[T]) read(ctx context.Context, r *repo) ([]*T, error) {
	for pass := 1; ; pass++ {
		items, err := l.pass(ctx, r, pass == maxPasses)
		if pass == maxPasses || !errors.Is(err, errShifted) {
			return items, err
		}
	}
}

// pass reads the list once. The last one puts up with growth, which repeats items and skips none.
func (l *list[T]) pass(ctx context.Context, r *repo, last bool) ([]*T, error) {
	var items []*T
	seen, before := map[int64]bool{}, 0
	for number, rows := 1, 0; number <= maxPages; number++ {
		page, total, err := l.fetch(ctx, r, number)
		if err != nil {
			return nil, err
		}
		if number > 1 && (total < before || total > before && !last) {
			return nil, r.failed(l.what, errShifted)
		}
		before, rows = total, rows+len(page)
		for _, item := range page {
			if item == nil || l.id != nil && seen[l.id(item)] {
				continue
			}
			if l.id != nil {
				seen[l.id(item)] = true
			}
			items = append(items, item)
		}
		ended := rows >= total
		if total < 0 {
			ended = len(page) < min(shortestFullPage, cmp.Or(l.size, pageSize))
		}
		if ended || len(page) == 0 || l.enough != nil && l.enough(items) {
			return items, nil
		}
		if toCome := max(1, (total-rows+len(page)-1)/len(page)); l.maxReads > 0 && l.reads+toCome > l.maxReads {
			return nil, r.failed(l.what, forge.ErrTooMany)
		}
	}
	return nil, r.failed(l.what, errEndless)
}

// fetch returns a page and the length of the whole list, which is negative if the forge keeps it to itself.
func (l *list[T]) fetch(ctx context.Context, r *repo, number int) ([]*T, int, error) {
	if l.reads++; l.maxReads > 0 && l.reads > l.maxReads {
		return nil, 0, r.failed(l.what, forge.ErrTooMany)
	}
	var header http.Header
	start := time.Now()
	page, err := call(ctx, r, l.what, func(a api) ([]*T, *gitea.Response, error) {
		page, resp, err := l.page(a, gitea.ListOptions{Page: number, PageSize: cmp.Or(l.size, pageSize)})
		if err == nil {
			header = resp.Header
		}
		return page, resp, err
	})
	if err != nil {
		return nil, 0, err
	}
	if l.next.IsZero() {
		now, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		l.next = now.Add(-time.Since(start) - commitLag).Truncate(time.Second)
	}
	total, err := strconv.Atoi(cmp.Or(header.Get("X-Total-Count"), "-1"))
	if err != nil {
		return nil, 0, r.failed(l.what, err)
	}
	return page, total, nil
}
