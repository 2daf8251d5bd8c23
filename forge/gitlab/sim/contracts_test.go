package sim

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"minh/config/testenv"
	"minh/forge"
)

func TestRoutesMatchTheOpenAPISubset(t *testing.T) {
	data, err := os.ReadFile(testenv.Samples(t, "contracts/gitlab/openapi-v2-subset.json")[0])
	if err != nil {
		t.Fatal(err)
	}
	spec := gjson.ParseBytes(data)
	paths, definitions := spec.Get("paths").Map(), spec.Get("definitions").Map()
	// The subset predates signing, and leaves out the paging that these lists have.
	undeclared := map[string][]string{
		"hooks": {"signing_token"}, "{hook_id}": {"signing_token"},
		"related_merge_requests": {"page", "per_page"}, "reviewers": {"page", "per_page"}, "pipelines": {"page", "per_page"},
	}
	checked := 0
	for _, rt := range routes() {
		method, path, _ := strings.Cut(rt.pattern, " ")
		operation := paths["/api/v4"+path].Get(strings.ToLower(method))
		if !operation.Exists() {
			continue
		}
		checked++
		declared := map[string]gjson.Result{}
		var required []string
		for _, p := range operation.Get("parameters").Array() {
			declared[p.Get("name").Str] = p
			if ref, ok := strings.CutPrefix(p.Get("schema.$ref").Str, "#/definitions/"); ok {
				declared = definitions[ref].Get("properties").Map()
				required = each(definitions[ref].Get("required").Array(), gjson.Result.String)
			}
		}
		for param := range strings.FieldsSeq(rt.params) {
			name, values, _ := strings.Cut(param, "=")
			name, isRequired := strings.CutSuffix(name, "!")
			if slices.Contains(undeclared[path[strings.LastIndex(path, "/")+1:]], name) {
				continue
			}
			enum := each(declared[name].Get("enum").Array(), gjson.Result.String)
			switch {
			case !declared[name].Exists():
				t.Errorf("%s: GitLab has no parameter %s", rt.pattern, name)
			case !isRequired && slices.Contains(required, name):
				t.Errorf("%s: GitLab requires %s", rt.pattern, name)
			case len(enum) > 0 && len(without(strings.Split(values, "|"), enum)) > 0:
				t.Errorf("%s: %s takes %q, and in GitLab %v", rt.pattern, name, values, enum)
			}
		}
	}
	if checked < 23 {
		t.Errorf("only %d routes are in the subset", checked)
	}
}

func TestBodiesMatchTheSchemas(t *testing.T) {
	f := start(t, Options{Tier: Premium})
	f.issue(Issue{Title: "Bare"})
	f.issue(Issue{Title: "Full", Body: "Text", Labels: []string{"bug"}, Assignees: []string{"dev"}, Confidential: true})
	f.ok(f.dev.Close(forge.IssueTarget(2)))
	f.ok(f.dev.RequestChanges(f.mr("open", "")))
	f.ok(f.dev.Merge(f.mr("merged", "Text")))
	for file, list := range map[string]string{"issue.json": "/issues", "merge_request.json": "/merge_requests"} {
		schema, err := jsonschema.NewCompiler().Compile(testenv.Samples(t, "contracts/gitlab/schemas/"+file)[0])
		f.ok(err)
		for _, body := range append(f.get(list).Array(), f.get(list+"/1"), f.get(list+"/2")) {
			if err := schema.Validate(body.Value()); err != nil {
				t.Errorf("%s: %v", list, err)
			}
		}
	}
}
