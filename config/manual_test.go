package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

const (
	manualPage = "../docs/configuration.md"
	schemaFile = "../docs/minh.schema.json"
	marker     = "-update -->\n"
)

func golden(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		write(t, path, want)
	}
	if read(t, path) != want {
		t.Errorf("%s is out of step with the code; run go test ./config -run TestManual -update", path)
	}
}

func TestManualSchema(t *testing.T) { golden(t, schemaFile, string(Schema(ruleNames()))) }

func TestManualTables(t *testing.T) {
	prose, _, _ := strings.Cut(read(t, manualPage), marker)
	golden(t, manualPage, prose+marker+tables())
}

func TestManualNamesExactlyTheVariablesThatExist(t *testing.T) {
	named := regexp.MustCompile(`\b(MINH|ANTHROPIC|CLAUDE)_[A-Z_]+`).FindAllString(read(t, manualPage), -1)
	want := append(variables(), apiKeyVariable, oauthTokenVariable, baseURLVariable)
	slices.Sort(named)
	slices.Sort(want)
	equal(t, slices.Compact(named), want)
}

// Giving a variable its documented default changes nothing, which shows that both are what the loader reads.
func TestManualDefaultsLoad(t *testing.T) {
	want, err := loadBytes(nil)
	must(t, err)
	for _, f := range settings() {
		if f.variable() == "" {
			continue
		}
		got, err := loadBytes(nil, f.variable()+"="+strings.Trim(string(defaultJSON(f.in(Default()))), `"`))
		must(t, err)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", f.variable(), diff)
		}
	}
}

func tables() string {
	var b strings.Builder
	var lists []field
	heading := ""
	for _, f := range slices.SortedStableFunc(slices.Values(settings()), func(a, b field) int {
		return min(strings.Count(a.key, "."), 1) - min(strings.Count(b.key, "."), 1)
	}) {
		if f.typ.Kind() == reflect.Slice && f.variable() == "" {
			lists = append(lists, f)
			continue
		}
		section, key, ok := strings.Cut(f.key, ".")
		if section = code(section); !ok {
			section, key = "Top level", f.key
		}
		if section != heading {
			heading = section
			fmt.Fprintf(&b, "\n### %s\n\n| Key | Default | Meaning | Variable |\n|---|---|---|---|\n", heading)
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", key, defaultCell(f), describe(f), code(f.variable()))
	}
	for _, f := range lists {
		entryTable(&b, "Each of "+code(f.key), f.typ.Elem())
	}
	return b.String()
}

func entryTable(b *strings.Builder, heading string, t reflect.Type) {
	fmt.Fprintf(b, "\n### %s\n\n| Key | Meaning |\n|---|---|\n", heading)
	for _, f := range fields(t) {
		fmt.Fprintf(b, "| `%s` | %s |\n", f.key, describe(f))
	}
	for _, f := range fields(t) {
		if f.typ.Kind() == reflect.Map {
			entryTable(b, "Each of "+code(f.key), f.typ.Elem())
		}
	}
}

func defaultCell(f field) string {
	v := f.in(Default())
	if items, ok := reflect.TypeAssert[[]string](v); ok {
		return code(strings.Join(items, "`, `"))
	}
	if v.Kind() == reflect.Map {
		return ""
	}
	return code(strings.Trim(string(defaultJSON(v)), `"`))
}

func describe(f field) string {
	text := regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`).ReplaceAllStringFunc(f.help, code)
	if len(f.oneOf) > 0 {
		text += " One of " + code(strings.Join(f.oneOf, "`, `")) + "."
	}
	if f.restart {
		text += " *Needs a restart.*"
	}
	return text
}

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

func TestSchemaAgreesWithLoad(t *testing.T) {
	var schema jsonschema.Schema
	must(t, json.Unmarshal(Schema(ruleNames()), &schema))
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	must(t, err)

	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, manualPage))[1]
	for text, valid := range map[string]bool{
		example:                       true,
		read(t, "testdata/full.yaml"): true,
		read(t, "testdata/full.json"): true,
		"janitor:":                    true,
		"janitor: {max_heals: '${N}', fleet: a, lookback: 7d}": true,

		"janitr: {}":                       false,
		"janitor: {mode: heal}":            false,
		"janitor: {rules: [no_such_rule]}": false,
		"janitor: {max_heals: -1}":         false,
		"janitor: {max_heals: 1.5}":        false,
		"janitor: {window: soon}":          false,
		"janitor: {enabled: [true]}":       false,
		"self_maintenance: {max_turns: 0}": false,
		"agents: [{nick: a}]":              false,
		"forges: [{name: a/b}]":            false,
	} {
		var doc any
		if json.Unmarshal([]byte(text), &doc) != nil {
			must(t, yaml.Unmarshal([]byte(text), &doc))
		}
		bySchema := resolved.Validate(doc)
		_, byLoad := loadBytes([]byte(text), "FORGE_TOKEN=t", "HOOK_SECRET=s", "N=1")
		if (bySchema == nil) != valid || (byLoad == nil) != valid {
			t.Errorf("%s\nschema: %v\nload: %v", text, bySchema, byLoad)
		}
	}
}
