package docs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"minh/config"
)

const (
	weaviateTimeout = 20 * time.Second
	maxReply        = 8 << 20
)

var errNoVectoriser = errors.New("the collection has no vectoriser")

type weaviate struct {
	config config.Weaviate
	client http.Client
}

// NewWeaviate searches a collection through the REST search API of Weaviate 1.40 or later: by keyword
// and meaning, or by keyword alone if the collection has no vectoriser. It reads the properties title,
// content (or text, or body) and url (or path, or source), and filters on category, product and
// content_type. client may be nil.
func NewWeaviate(c config.Weaviate, client *http.Client) Searcher {
	w := &weaviate{config: c, client: *cmp.Or(client, &http.Client{})}
	w.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return w
}

type searchRequest struct {
	Query          string   `json:"query"`
	Limit          int      `json:"limit"`
	Where          *filter  `json:"where,omitempty"`
	ReturnMetadata []string `json:"returnMetadata"`
}

type filter struct {
	Operator  string   `json:"operator"`
	Path      []string `json:"path,omitempty"`
	ValueText string   `json:"valueText,omitempty"`
	Operands  []filter `json:"operands,omitempty"`
}

func where(q Query) *filter {
	var all []filter
	for _, f := range [][2]string{{"category", q.Category}, {"product", q.Product}, {"content_type", q.ContentType}} {
		if f[1] != "" {
			all = append(all, filter{Operator: "Equal", Path: []string{f[0]}, ValueText: f[1]})
		}
	}
	switch len(all) {
	case 0:
		return nil
	case 1:
		return &all[0]
	}
	return &filter{Operator: "And", Operands: all}
}

func (w *weaviate) Search(ctx context.Context, q Query) ([]Hit, error) {
	ctx, cancel := context.WithTimeout(ctx, weaviateTimeout)
	defer cancel()
	request := searchRequest{Query: q.Text, Limit: q.limit(), Where: where(q), ReturnMetadata: []string{"score"}}
	results, err := w.post(ctx, "hybrid", request)
	if errors.Is(err, errNoVectoriser) {
		results, err = w.post(ctx, "bm25", request)
	}
	if err != nil {
		return nil, fmt.Errorf("search Weaviate: %w", err)
	}
	var hits []Hit
	for _, result := range results[:min(len(results), q.limit())] {
		get := func(names ...string) (value string) {
			for _, name := range names {
				value = cmp.Or(value, result.Get("properties."+name).String())
			}
			return prefix(value, maxExcerpt)
		}
		hits = append(hits, Hit{
			Path: get("url", "path", "source"), Title: get("title"), Text: get("content", "text", "body"),
			Category: get("category"), Product: get("product"), ContentType: get("content_type"),
			Score: result.Get("metadata.score").Float(),
		})
	}
	return hits, nil
}

func (w *weaviate) post(ctx context.Context, kind string, request searchRequest) ([]gjson.Result, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	address := strings.TrimRight(w.config.URL, "/") + "/v1/search/" + url.PathEscape(w.config.Collection) + "/" + kind
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	key := w.config.APIKey.Reveal()
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}

	if resp.StatusCode == http.StatusOK {
		if results := gjson.GetBytes(reply, "results"); json.Valid(reply) && results.IsArray() {
			return results.Array(), nil
		}
		return nil, errors.New("the reply is not a list of results")
	}
	message := cmp.Or(gjson.GetBytes(reply, "error.0.message").String(), gjson.GetBytes(reply, "message").String())
	if key != "" { // the agent reads this error
		message = strings.ReplaceAll(message, key, config.Mask)
	}
	message = prefix(message, maxExcerpt)
	switch {
	case resp.StatusCode == http.StatusUnprocessableEntity && strings.Contains(message, "vectorizer"):
		return nil, fmt.Errorf("%w: %s", errNoVectoriser, message)
	case resp.StatusCode == http.StatusNotFound:
		message += " (check docs.weaviate.collection, and that the server is 1.40 or later)"
	}
	return nil, fmt.Errorf("status %d: %s", resp.StatusCode, message)
}
