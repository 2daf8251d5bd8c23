package project

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"minh/forge"
	"minh/handlers/ops"
)

var reference = regexp.MustCompile(`^(.*?)([#!]|^)([0-9]{1,9})$`)

// Find returns the project that a path, a FORGE:path or any URL within it names. Empty is the only project.
func (r *Registry) Find(name string) (*Project, error) {
	p, _, err := r.find(strings.TrimSpace(name))
	return p, err
}

// find also returns what a URL has after the project's own.
func (r *Registry) find(name string) (_ *Project, rest string, _ error) {
	u, err := url.Parse(name)
	isURL := err == nil && u.Host != ""
	var found []*Project
	for _, p := range r.All() {
		if !isURL {
			if path := strings.Trim(name, "/"); name == "" || strings.EqualFold(path, p.Path) || strings.EqualFold(path, p.String()) {
				found = append(found, p)
			}
			continue
		}
		home, _ := url.Parse(p.Dialect.ProjectURL(p.Path))
		after, ok := strings.CutPrefix(place(u), place(home))
		if ok && (found == nil || len(after) < len(rest)) {
			found, rest = []*Project{p}, "/"+after
		}
	}
	switch {
	case len(found) == 1:
		return found[0], rest, nil
	case len(found) == 0:
		return nil, "", ops.Refuse(ops.ErrNotFound, quoted(name)+" is not a configured project")
	case name == "":
		return nil, "", ops.Refuse(ops.ErrInvalid, "there are several projects: name one, as in "+found[0].Path+"#42")
	}
	return nil, "", ops.Refuse(ops.ErrInvalid, fmt.Sprintf("%q is on several forges: write %s or %s", name, found[0], found[1]))
}

// place is a URL's host and path, in the form in which two are compared.
func place(u *url.URL) string {
	host := strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return strings.ToLower(host + strings.TrimSuffix(u.Path, ".git") + "/")
}

// quoted is what somebody wrote, for an error. It leaves out the parts of a URL that can hold a token.
func quoted(text string) string {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		u.User, u.RawQuery = nil, ""
		text = u.String()
	}
	return fmt.Sprintf("%.300q", text)
}

// Parse reads a target as people write it, without asking the forge. Where MRs and issues share
// their numbers, #7 comes back as an issue.
func (r *Registry) Parse(text string) (*Project, forge.Target, error) {
	text = strings.TrimSpace(text)
	invalid := ops.Refuse(ops.ErrInvalid, quoted(text)+" is not a target: write acme/api#42, acme/api!7 or the URL of an issue or merge request")
	if strings.Contains(text, "://") {
		p, rest, err := r.find(text)
		if err != nil {
			return nil, forge.Target{}, err
		}
		rest = strings.Replace(rest, "/work_items/", "/issues/", 1)
		for kind, middle := range map[forge.Kind]string{forge.KindIssue: p.Dialect.IssuePath, forge.KindMR: p.Dialect.MRPath} {
			if after, ok := strings.CutPrefix(rest, middle); ok {
				number, _, _ := strings.Cut(after, "/")
				if n, err := strconv.ParseUint(number, 10, 31); err == nil && n > 0 {
					return p, forge.Target{Kind: kind, Number: int(n)}, nil
				}
			}
		}
		return nil, forge.Target{}, invalid
	}
	m := reference.FindStringSubmatch(text)
	if m == nil {
		return nil, forge.Target{}, invalid
	}
	n, _ := strconv.Atoi(m[3])
	if n == 0 {
		return nil, forge.Target{}, invalid
	}
	p, err := r.Find(m[1])
	if m[2] == "!" {
		return p, forge.MRTarget(n), err
	}
	return p, forge.IssueTarget(n), err
}

// Resolve is Parse, and asks the forge which kind of target it is and whether it exists.
func (r *Registry) Resolve(ctx context.Context, text string) (*Project, forge.Target, error) {
	p, t, err := r.Parse(text)
	if err != nil {
		return nil, t, err
	}
	if t.Kind == forge.KindIssue {
		_, err = p.Repo.Issue(ctx, t.Number)
		if mr := forge.MRTarget(t.Number); errors.Is(err, forge.ErrNotFound) && p.Dialect.Short(mr) == p.Dialect.Short(t) {
			t = mr
		}
	}
	if t.Kind == forge.KindMR {
		_, err = p.Repo.MR(ctx, t.Number)
	}
	if errors.Is(err, forge.ErrNotFound) {
		err = ops.Refuse(ops.ErrNotFound, fmt.Sprintf("%s%s does not exist, or minh's token cannot see it", p.Path, p.Dialect.Short(t)))
	}
	return p, t, err
}
