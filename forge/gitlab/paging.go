package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
)

const (
	pageSize = 100
	// maxPages ends a list that never would.
	maxPages = 5000
	// throttle is how long a comment or a label can leave updated_at as it was, and a margin.
	throttle = 65 * time.Second
	// filterTime has the precision of the times in replies.
	filterTime = "2006-01-02T15:04:05.000Z"
)

// pager reads a list by page number.
type pager[T any] struct {
	r     *repo
	path  string
	query url.Values

	page  int64     // the next to read, or 0 after the last
	total int64     // as the previous page gave it
	reads int       // requests so far
	next  time.Time // for forge.Listing
}

func newPager[T any](r *repo, path string, query url.Values) *pager[T] {
	if query == nil {
		query = url.Values{}
	}
	query.Set("per_page", strconv.Itoa(pageSize))
	return &pager[T]{r: r, path: path, query: query, page: 1}
}

// read returns the next page. If the list has shrunk since the previous one, an item may have slipped
// between the two: the pager then starts again, and reports that what it gave so far will be repeated.
func (p *pager[T]) read(ctx context.Context) (items []T, again bool, err error) {
	if p.reads++; p.reads > maxPages {
		return nil, false, fmt.Errorf("GitLab: %s: %w: a list did not end within %d pages", p.r.path, forge.ErrTooMany, maxPages)
	}
	p.query.Set("page", strconv.FormatInt(p.page, 10))
	start := time.Now()
	resp, err := p.r.get(ctx, p.path, p.query, &items)
	if err != nil {
		return nil, false, err
	}
	if p.next.IsZero() {
		p.next = forgeTime(resp, start).Add(-throttle)
	}
	if p.page > 1 && resp.TotalItems < p.total {
		p.page = 1
		return nil, true, nil
	}
	p.page, p.total = resp.NextPage, resp.TotalItems
	return items, false, nil
}

// forgeTime is a time on GitLab's clock that is no later than the start of a request.
func forgeTime(resp *api.Response, start time.Time) time.Time {
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return start
	}
	return date.Add(-time.Since(start))
}

// all reads a whole list. A short page need not be the last.
func all[T any](ctx context.Context, r *repo, path string, query url.Values) ([]T, error) {
	var list []T
	for p := newPager[T](r, path, query); p.page > 0; {
		items, again, err := p.read(ctx)
		if err != nil {
			return nil, err
		}
		if list = append(list, items...); again {
			list = nil
		}
	}
	return list, nil
}

// listed is an issue or MR.
type listed interface{ common() item }

// changedSince lists the open issues or MRs, or those that changed since a time. These lists lose
// and gain items all the time, so each page is asked for by the creation time of the last item seen,
// which never changes. Page numbers are used only among items of one millisecond.
func changedSince[T listed](ctx context.Context, r *repo, path string, query url.Values, since time.Time) ([]T, time.Time, error) {
	query.Set("order_by", "created_at")
	query.Set("sort", "asc")
	if query.Set("state", "opened"); !since.IsZero() {
		query.Set("state", "all")
		query.Set("updated_after", since.UTC().Format(filterTime))
	}
	var list []T
	var cursor time.Time
	place := map[int]int{}
	p := newPager[T](r, path, query)
	for p.page > 0 {
		items, _, err := p.read(ctx)
		if err != nil {
			return nil, time.Time{}, err
		}
		for _, it := range items {
			if i, seen := place[it.common().IID]; seen {
				list[i] = it
			} else {
				place[it.common().IID], list = len(list), append(list, it)
			}
		}
		if p.page > 0 && len(items) > 0 {
			if last := items[len(items)-1].common().Created; last.After(cursor) {
				cursor, p.page = last, 1
				query.Set("created_after", cursor.UTC().Format(filterTime))
			}
		}
	}
	return list, p.next, nil
}
