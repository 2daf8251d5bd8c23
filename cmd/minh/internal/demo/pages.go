package demo

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"time"

	"github.com/yuin/goldmark"

	"minh/forge"
)

//go:embed page.html
var pageHTML string

// page is the project, an issue or an MR, as a browser sees it.
type page struct {
	Title, Ref, State string
	Labels, Assignees forge.Names
	Posts             []forge.Comment // the description comes first
	Issues            []forge.Issue
	MRs               []forge.MR
}

// pages gives the dashboard's links somewhere to lead.
func (w *World) pages() http.Handler {
	layout := template.Must(template.New("page").Funcs(template.FuncMap{"markdown": markdown}).Parse(pageHTML))
	mux := http.NewServeMux()
	for path, read := range map[string]func(context.Context, int) (page, error){
		"": w.projectPage, "/-/issues/{n}": w.issuePage, "/-/merge_requests/{n}": w.mrPage,
	} {
		mux.HandleFunc("GET /"+projectPath+path, func(rw http.ResponseWriter, r *http.Request) {
			n, _ := strconv.Atoi(r.PathValue("n")) // zero finds nothing
			p, err := read(r.Context(), n)
			if err != nil {
				http.Error(rw, err.Error(), http.StatusNotFound)
				return
			}
			rw.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
			_ = layout.Execute(rw, p) // it fails only if the browser has gone
		})
	}
	return mux
}

func (w *World) projectPage(ctx context.Context, _ int) (page, error) {
	issues, issuesErr := w.repo.Issues(ctx, time.Time{})
	mrs, mrsErr := w.repo.MRs(ctx, time.Time{})
	return page{Title: "Open issues and merge requests", Issues: issues.Items, MRs: mrs.Items}, errors.Join(issuesErr, mrsErr)
}

func (w *World) issuePage(ctx context.Context, n int) (page, error) {
	issue, err := w.repo.Issue(ctx, n)
	if err != nil {
		return page{}, err
	}
	p := page{Title: issue.Title, Ref: issueRef(n), State: "closed", Labels: issue.Labels, Assignees: issue.Assignees}
	if issue.Open {
		p.State = "open"
	}
	comments, err := w.repo.Comments(ctx, forge.IssueTarget(n))
	p.Posts = append([]forge.Comment{{Author: issue.Author, Body: issue.Body, Created: issue.Created}}, comments...)
	return p, err
}

func (w *World) mrPage(ctx context.Context, n int) (page, error) {
	mr, err := w.repo.MR(ctx, n)
	if err != nil {
		return page{}, err
	}
	comments, err := w.repo.Comments(ctx, forge.MRTarget(n))
	return page{
		Title: mr.Title, Ref: mrRef(n), State: string(mr.State), Labels: mr.Labels,
		Posts: append([]forge.Comment{{Author: mr.Author, Body: mr.Body, Created: mr.Created}}, comments...),
	}, err
}

// markdown is safe to put in a page, as goldmark drops raw HTML and script links.
func markdown(text string) (template.HTML, error) {
	var html bytes.Buffer
	err := goldmark.Convert([]byte(text), &html)
	return template.HTML(html.String()), err
}
