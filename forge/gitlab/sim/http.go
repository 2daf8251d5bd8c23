package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"minh/forge"
)

const release = "19.2.0"

// route is one call of the REST API. Its handler runs under the lock.
type route struct {
	pattern string // below /api/v4
	params  string // each a name, with "!" if required and "=a|b" if its values are fixed; others are ignored
	role    Role   // the least that is needed in the project
	handle  func(*call) (any, error)
}

// call is one request, with what its path names.
type call struct {
	act
	s      *Server
	p      *Project
	it     *item
	r      *http.Request
	header http.Header
	status int
	params url.Values
}

// text is a reply that is not JSON.
type text string

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range routes() {
		method, pattern, _ := strings.Cut(rt.pattern, " ")
		mux.HandleFunc(method+" /api/v4"+pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, rt) })
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusNotFound, object{"error": "404 Not Found"})
	})
	mux.HandleFunc("/", s.serveGit)
	return http.StripPrefix(s.opts.SubPath, s.withFaults(mux))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, rt route) {
	c := &call{s: s, r: r, header: w.Header(), status: http.StatusOK}
	if r.Method == http.MethodPost {
		c.status = http.StatusCreated
	}
	if err := c.parse(rt.params); err != nil {
		reply(w, http.StatusBadRequest, object{"error": err.Error()})
		return
	}
	body, err := c.run(rt)
	if err != nil {
		c.status, body = statusOf(err), object{"message": strings.TrimSpace(err.Error())}
	}
	reply(w, c.status, body)
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return http.StatusInternalServerError
}

func reply(w http.ResponseWriter, status int, body any) {
	switch body := body.(type) {
	case nil:
		w.WriteHeader(http.StatusNoContent)
	case text:
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, string(body))
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
	}
}

func (c *call) run(rt route) (body any, err error) {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	token := cmp.Or(c.r.Header.Get("Private-Token"), strings.TrimPrefix(c.r.Header.Get("Authorization"), "Bearer "))
	if c.act = (act{s.tokens[token], s.now()}); c.by == nil {
		return nil, refuse(http.StatusUnauthorized)
	}
	if name := c.r.PathValue("id"); name != "" {
		switch c.p = s.project(name); {
		case c.p == nil || !c.p.visibleTo(c.by):
			return nil, missing("Project")
		case !strings.EqualFold(name, c.p.path) && name != formatID(c.p.id):
			return nil, c.redirect()
		case rt.role > 0 && !c.p.allows(c.by, rt.role):
			return nil, refuse(http.StatusForbidden)
		}
	}
	for name, kind := range map[string]forge.Kind{"issue_iid": forge.KindIssue, "merge_request_iid": forge.KindMR} {
		if c.r.PathValue(name) != "" {
			if c.it, err = c.p.find(forge.Target{Kind: kind, Number: int(c.pathID(name))}, c.by); err != nil {
				return nil, err
			}
		}
	}
	return rt.handle(c)
}

// redirect answers a call to a project's former path.
func (c *call) redirect() error {
	if c.r.Method != http.MethodGet {
		return &Error{http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects"}
	}
	segments := strings.Split(c.r.URL.EscapedPath(), "/")
	segments[4] = formatID(c.p.id)
	c.header.Set("Location", c.s.url+strings.Join(segments, "/")+"?"+c.r.URL.RawQuery)
	return refuse(http.StatusMovedPermanently)
}

// parse keeps the declared parameters of the query and of a JSON body.
func (c *call) parse(declared string) error {
	body, err := io.ReadAll(c.r.Body)
	if err != nil || len(body) > 0 && !gjson.ValidBytes(body) {
		return errors.New("the request body is not valid JSON")
	}
	query := c.r.URL.Query()
	c.params = url.Values{}
	for param := range strings.FieldsSeq(declared) {
		name, allowed, fixed := strings.Cut(param, "=")
		name, required := strings.CutSuffix(name, "!")
		if values := slices.Concat(query[name], query[name+"[]"]); len(values) > 0 {
			c.params[name] = values
		} else if field := gjson.GetBytes(body, name); field.Type != gjson.Null {
			c.params[name] = each(field.Array(), gjson.Result.String)
		}
		if required && !c.params.Has(name) {
			return fmt.Errorf("%s is missing", name)
		}
		for _, value := range c.params[name] {
			if fixed && !slices.Contains(strings.Split(allowed, "|"), value) {
				return fmt.Errorf("%s does not have a valid value", name)
			}
		}
	}
	return nil
}

func (c *call) get(name string) string { return c.params.Get(name) }

func (c *call) flag(name string) bool { return c.get(name) == "true" }

func (c *call) optional(name string) *string {
	if !c.params.Has(name) {
		return nil
	}
	return new(c.get(name))
}

func (c *call) number(name string) int {
	n, _ := strconv.Atoi(c.get(name)) // zero if absent
	return n
}

func (c *call) pathID(name string) int64 {
	id, _ := strconv.ParseInt(c.r.PathValue(name), 10, 64) // zero finds nothing
	return id
}

// list reads an array or a string with commas.
func (c *call) list(name string) []string {
	return without(each(strings.Split(strings.Join(c.params[name], ","), ","), strings.TrimSpace), []string{""})
}

func (c *call) users(name string) *[]*user {
	if !c.params.Has(name) {
		return nil
	}
	return new(each(c.list(name), func(id string) *user { return c.s.userByID(gjson.Parse(id).Int()) }))
}

// time is zero if the parameter is absent.
func (c *call) time(name, layout string) (time.Time, error) {
	if !c.params.Has(name) {
		return time.Time{}, nil
	}
	t, err := time.Parse(layout, c.get(name))
	if err != nil {
		return t, invalid(name + " is invalid")
	}
	return t, nil
}

// page cuts the requested page out of a list, and sets the headers that describe it.
func page[T any](c *call, all []T) []T {
	size, number := min(cmp.Or(max(c.number("per_page"), 0), 20), 100), min(max(c.number("page"), 1), 1<<20)
	last := max((len(all)+size-1)/size, 1)
	var links []string
	link := func(rel string, n int) {
		query := c.r.URL.Query()
		query.Set("page", strconv.Itoa(n))
		links = append(links, fmt.Sprintf(`<%s%s?%s>; rel="%s"`, c.s.url, c.r.URL.EscapedPath(), query.Encode(), rel))
	}
	c.header.Set("X-Page", strconv.Itoa(number))
	c.header.Set("X-Per-Page", strconv.Itoa(size))
	c.header.Set("X-Next-Page", "")
	link("first", 1)
	if number < last {
		c.header.Set("X-Next-Page", strconv.Itoa(number+1))
		link("next", number+1)
	}
	if !c.s.opts.NoTotals && len(all) <= 10_000 {
		c.header.Set("X-Total", strconv.Itoa(len(all)))
		c.header.Set("X-Total-Pages", strconv.Itoa(last))
		link("last", last)
	}
	c.header.Set("Link", strings.Join(links, ", "))
	return all[min((number-1)*size, len(all)):min(number*size, len(all))]
}

// sorted orders a list by a time and then by id: latest first, unless the call says otherwise.
func sorted[T any](c *call, list []T, key func(T) (time.Time, int64)) []T {
	slices.SortFunc(list, func(a, b T) int {
		aTime, aID := key(a)
		bTime, bID := key(b)
		return cmp.Or(aTime.Compare(bTime), cmp.Compare(aID, bID))
	})
	if c.get("sort") != "asc" {
		slices.Reverse(list)
	}
	return list
}
