package docs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"minh/config"
)

// doubleFilter is written apart from the client's type, so that a wrong name in either shows.
type doubleFilter struct {
	Operator  string         `json:"operator"`
	Path      []string       `json:"path"`
	ValueText *string        `json:"valueText"`
	Operands  []doubleFilter `json:"operands"`
}

func (f *doubleFilter) match(object map[string]string) (matches, valid bool) {
	switch {
	case f == nil:
		return true, true
	case f.Operator == "Equal" && len(f.Path) == 1 && f.ValueText != nil && f.Operands == nil:
		value, known := object[f.Path[0]]
		return value == *f.ValueText, known
	case f.Operator == "And" && len(f.Operands) > 0 && f.Path == nil:
		matches, valid = true, true
		for _, operand := range f.Operands {
			m, v := operand.match(object)
			matches, valid = matches && m, valid && v
		}
	}
	return matches, valid
}

// newDouble serves the REST search API with the collections Docs and, with no vectoriser, Plain.
func newDouble(t *testing.T) string {
	objects := []map[string]string{
		{"title": "Tokens", "content": "Rotate them.", "url": "/tokens", "category": "auth", "product": "api", "content_type": "guide"},
		{"title": "Roles", "content": "Grant them.", "url": "/roles", "category": "auth", "product": `"web"`, "content_type": "guide"},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/search/{collection}/{kind}", func(w http.ResponseWriter, r *http.Request) {
		fail := func(status int, message string) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error":[{"message":%q}]}`, message)
		}
		var request struct {
			Query          string        `json:"query"`
			Limit          int           `json:"limit"`
			Where          *doubleFilter `json:"where"`
			ReturnMetadata []string      `json:"returnMetadata"`
		}
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&request)
		_, valid := request.Where.match(objects[0])
		switch route := r.PathValue("collection") + "/" + r.PathValue("kind"); {
		case r.Header.Get("Authorization") != "Bearer dummy-key":
			fail(http.StatusUnauthorized, "unknown: "+r.Header.Get("Authorization"))
		case r.Header.Get("Content-Type") != "application/json":
			fail(http.StatusUnsupportedMediaType, "not JSON")
		case err != nil || request.Query == "" || !valid || !slices.Equal(request.ReturnMetadata, []string{"score"}):
			fail(http.StatusBadRequest, "bad request")
		case route == "Moved/hybrid":
			http.Redirect(w, r, "/v1/search/Docs/hybrid", http.StatusTemporaryRedirect)
		case route == "Portal/hybrid":
			fmt.Fprint(w, "<html>Sign in</html>")
		case route == "Plain/hybrid":
			fail(http.StatusUnprocessableEntity, "no vectorizer is configured")
		case route != "Docs/hybrid" && route != "Plain/bm25":
			fail(http.StatusNotFound, "no such collection")
		default:
			var results []string
			for _, object := range objects {
				if matches, _ := request.Where.match(object); matches && len(results) < request.Limit {
					properties, _ := json.Marshal(object)
					results = append(results, fmt.Sprintf(`{"id":"x","properties":%s,"metadata":{"score":0.5}}`, properties))
				}
			}
			fmt.Fprintf(w, `{"results":[%s],"tookMs":1}`, strings.Join(results, ","))
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWeaviate(t *testing.T) {
	url := newDouble(t)
	tokens := Hit{Path: "/tokens", Title: "Tokens", Text: "Rotate them.", Category: "auth", Product: "api", ContentType: "guide", Score: 0.5}
	roles := Hit{Path: "/roles", Title: "Roles", Text: "Grant them.", Category: "auth", Product: `"web"`, ContentType: "guide", Score: 0.5}
	for _, collection := range []string{"Docs", "Plain"} {
		w := NewWeaviate(config.Weaviate{URL: url + "/", APIKey: "dummy-key", Collection: collection}, nil)
		for q, want := range map[Query][]Hit{
			{Text: "them"}:                  {tokens, roles},
			{Text: `"}`, Limit: 1}:          {tokens},
			{Text: "them", Product: "none"}: nil,
			{Text: "them", Category: "auth", Product: `"web"`, ContentType: "guide"}: {roles},
		} {
			if diff := cmp.Diff(want, search(t, w, q)); diff != "" {
				t.Errorf("%s %+v: %s", collection, q, diff)
			}
		}
	}
}

func TestWeaviateFailures(t *testing.T) {
	url := newDouble(t)
	for want, c := range map[string]config.Weaviate{
		"401: unknown: Bearer [redacted]": {APIKey: "wrong-key", Collection: "Docs"},
		"docs.weaviate.collection":        {APIKey: "dummy-key", Collection: "Other"},
		"status 307":                      {APIKey: "dummy-key", Collection: "Moved"},
		"not a list of results":           {APIKey: "dummy-key", Collection: "Portal"},
	} {
		c.URL = url
		if _, err := NewWeaviate(c, &http.Client{}).Search(t.Context(), Query{Text: "x"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
