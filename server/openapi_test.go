package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"

	"minh/handlers/ops"
	"minh/rules"
	"minh/server/wire"
)

func (r *rig) description() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(r.do("GET /api/openapi.json", "").body))
	must(r.t, err)
	must(r.t, doc.Validate(r.t.Context()))
	return doc
}

// operations are keyed by "METHOD /pattern".
func operations(doc *openapi3.T) map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			all[method+" "+path] = op
		}
	}
	return all
}

var fillPath = strings.NewReplacer("{id}", "t4", "{forge}", "main", "{file}", "main.js").Replace

func TestDescriptionMatchesTheRouter(t *testing.T) {
	r := start(t)
	var routed []string
	must(t, chi.Walk(r.routes(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routed = append(routed, method+" "+route)
		return nil
	}))
	slices.Sort(routed)
	described := operations(r.description())
	if diff := cmp.Diff(routed, slices.Sorted(maps.Keys(described))); diff != "" {
		t.Errorf("(-router +description):\n%s", diff)
	}

	for route, op := range described {
		open := op.Security != nil
		if refused := r.anon(fillPath(route), "").status == http.StatusUnauthorized; refused == open && route != "POST /login" {
			t.Errorf("%s: described as open: %v, but refused without a token: %v", route, open, refused)
		}
		if open || !strings.HasPrefix(route, "GET /api/") && route != "GET /janitor/history" && route != "GET /events" || op.OperationID == "describe" {
			continue
		}
		// The refusal of an unknown parameter lists the ones that the handler reads.
		takes := []string{}
		for _, p := range op.Parameters {
			if p.Value.In == "query" {
				takes = append(takes, p.Value.Name)
			}
		}
		if len(takes) == 0 {
			takes = []string{"none"}
		}
		r.do(fillPath(route)+"?unknown=1", "").want(t, http.StatusBadRequest, "takes "+strings.Join(takes, ", ")+`"`)
	}
}

func jsonFields(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestSchemasHaveTheFieldsOfTheirTypes(t *testing.T) {
	types := map[string]any{"By": wire.Hold{}}
	for _, value := range []any{
		wire.Problem{}, wire.Result{}, wire.Order{}, wire.Targets{}, wire.SweepLine{}, rules.Task{}, rules.Verdict{},
		ops.Subject{}, ops.Entry{}, ops.TaskReport{}, ops.Logs{}, ops.Explanation{}, ops.Opinion{}, ops.SweepRequest{},
		ops.SweepProgress{}, ops.SweepReport{}, ops.RuleTally{}, ops.Preview{}, ops.RunRequest{}, ops.RunItem{}, ops.Run{},
		ops.Thread{}, ops.Status{}, ops.Hold{}, ops.Attention{}, ops.Spend{}, ops.RuleCount{}, ops.ProjectHealth{},
		ops.ConsumerHealth{}, ops.TaskEvent{}, ops.ReviewEvent{}, ops.RunEvent{}, ops.Notice{},
	} {
		types[reflect.TypeOf(value).Name()] = value
	}
	for name, schema := range start(t).description().Components.Schemas {
		if !schema.Value.Type.Is("object") {
			continue
		}
		if types[name] == nil {
			t.Errorf("the schema %s has no type", name)
		} else if diff := cmp.Diff(jsonFields(reflect.TypeOf(types[name])), slices.Sorted(maps.Keys(schema.Value.Properties))); diff != "" {
			t.Errorf("%s (-type +schemas.yaml):\n%s", name, diff)
		}
	}
}

func conforms(t *testing.T, what string, schema *openapi3.SchemaRef, text string) {
	t.Helper()
	var value any
	must(t, json.Unmarshal([]byte(text), &value))
	if err := schema.Value.VisitJSON(value); err != nil {
		t.Errorf("%s: %.400v", what, err)
	}
}

func TestResponsesFitTheirSchemas(t *testing.T) {
	r := start(t)
	doc := r.description()
	bodies := map[string]string{
		"reportTask": `{"id": "t4", "repo": "acme/api", "target": "#55", "agent": "a", "status": "success", "turns": 3, "cost_usd": null}`,
		"cancel":     `{"target": "acme/api#42"}`, "retry": `{"target": "acme/api#42", "by": "test"}`,
	}
	// No list in a schema may be null, so the sparse answers show that empty ones are [].
	sparse, failing := idle(), busy()
	sparse.status.Rules, sparse.status.Projects, sparse.report.Rules = nil, nil, []ops.RuleTally{{}}
	sparse.tasks = []rules.Task{{ID: "t4", Role: rules.RoleFix, Status: rules.Queued}}
	failing.err = ops.ErrConflict

	for _, a := range []answers{busy(), sparse, failing} {
		for route, op := range operations(doc) {
			if op.OperationID == "events" {
				continue
			}
			r.operator.change(func(current *answers) { *current = a })
			if op.OperationID == "explain" {
				route += "?target=x"
			}
			body := bodies[op.OperationID]
			if body != "" {
				conforms(t, route+" request", op.RequestBody.Value.Content.Get("application/json").Schema, body)
			}
			for _, accept := range []string{"*/*", wire.NDJSON} {
				got := r.do(fillPath(route), body, "Accept", accept)
				described := op.Responses.Status(got.status)
				if described == nil && (a.err != nil || strings.Contains(route, "slack")) {
					described = op.Responses.Default()
				}
				if described == nil {
					t.Fatalf("%s: %d is not described: %s", route, got.status, got.body)
				}
				media := described.Value.Content.Get(got.header.Get("Content-Type"))
				if media == nil && len(described.Value.Content) > 0 {
					t.Errorf("%s: %s is not described", route, got.header.Get("Content-Type"))
				}
				if media != nil && media.Schema != nil {
					for line := range strings.Lines(got.body) {
						conforms(t, route, media.Schema, line)
					}
				}
			}
		}
	}
}

func TestEventsFitTheirSchemas(t *testing.T) {
	r := start(t)
	schemas := r.description().Components.Schemas
	names := map[ops.EventType]string{ops.TypeJanitor: "Entry", ops.TypeTask: "TaskEvent", ops.TypeReview: "ReviewEvent", ops.TypeRun: "RunEvent", ops.TypeNotice: "Notice"}
	publishSamples(r.activity, busy())
	stream := r.listen("0")
	for range r.activity.last {
		e := stream.next()
		conforms(t, string(e.Type), schemas[names[e.Type]], string(e.JSON))
	}
}
