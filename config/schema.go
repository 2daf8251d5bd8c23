package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the JSON Schema of the file, for editors. Load has the last word: it also
// checks keys against each other, and forgives more spellings.
func Schema(rules []string) []byte {
	s := schemaOf(reflect.TypeFor[Config](), field{}, reflect.ValueOf(Default()).Elem(), rules)
	s.Schema = "https://json-schema.org/draft/2020-12/schema"
	s.Title = "minh configuration"
	s.Properties[schemaKey] = &jsonschema.Schema{Type: "string"}
	s.Defs = map[string]*jsonschema.Schema{
		"variable": {Type: "string", Pattern: `\$\{` + variableName + `\}`},
	}
	return append(mustJSON(json.MarshalIndent(s, "", "  ")), '\n')
}

// mustJSON is for values built from this package's types, which always encode.
func mustJSON(data []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return data
}

// schemaOf describes a value of field f. def is its default, if it has one.
func schemaOf(t reflect.Type, f field, def reflect.Value, rules []string) *jsonschema.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), f, reflect.Value{}, rules)
	case reflect.Struct:
		return structSchema(t, def, rules)
	case reflect.Map:
		value := schemaOf(t.Elem(), f, reflect.Value{}, rules)
		if value.Type == "string" {
			value = &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
		}
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: value}
	case reflect.Slice:
		item := schemaOf(t.Elem(), f, reflect.Value{}, rules)
		if t.Elem().Kind() == reflect.Struct {
			return &jsonschema.Schema{Types: []string{"array", "null"}, Items: item}
		}
		return &jsonschema.Schema{Types: []string{"array", "string", "null"}, Items: item}
	case reflect.String:
		return stringSchema(f, rules)
	case reflect.Bool:
		return orVariable(&jsonschema.Schema{Type: "boolean"})
	}
	return numberSchema(t, f)
}

func structSchema(t reflect.Type, def reflect.Value, rules []string) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Types:                []string{"object", "null"},
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, f := range fields(t) {
		var value reflect.Value
		if def.IsValid() {
			value = def.FieldByIndex(f.index)
		}
		p := schemaOf(f.typ, f, value, rules)
		p.Description = f.help
		if value.IsValid() && f.variable() != "" && f.typ.Kind() != reflect.Struct {
			p.Default = defaultJSON(value)
		}
		s.Properties[f.key] = p
		s.PropertyOrder = append(s.PropertyOrder, f.key)
	}
	return s
}

func stringSchema(f field, rules []string) *jsonschema.Schema {
	switch f.is {
	case isName:
		return orVariable(&jsonschema.Schema{Type: "string", Pattern: namePattern})
	case isArgv:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	case isRule:
		f.oneOf = rules
	}
	s := &jsonschema.Schema{Type: "string"}
	for _, choice := range f.oneOf {
		s.Enum = append(s.Enum, choice)
	}
	if s.Enum == nil {
		return s
	}
	return orVariable(s)
}

func numberSchema(t reflect.Type, f field) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "number", Minimum: new(0.0)}
	if f.is == isPositive {
		s.Minimum, s.ExclusiveMinimum = nil, s.Minimum
	}
	if f.max > 0 {
		s.Maximum = &f.max
	}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		s.Type, s.Types = "", []string{"number", "string"}
		s.Pattern = `^([0-9.]+(d|h|m|s|ms|us|ns))+$|^[0-9.]+$`
	case t.Kind() == reflect.Int:
		s.Type = "integer"
	}
	return orVariable(s)
}

func orVariable(s *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Ref: "#/$defs/variable"}}}
}

// defaultJSON spells a default as a person would write it, or is nil for a key that has none.
func defaultJSON(v reflect.Value) json.RawMessage {
	if d, ok := reflect.TypeAssert[time.Duration](v); ok {
		short := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
		return mustJSON(json.Marshal(short))
	}
	switch {
	case v.Kind() == reflect.Pointer:
		return nil
	case v.Kind() == reflect.Slice && v.Len() == 0:
		return json.RawMessage("[]")
	}
	return mustJSON(json.Marshal(v.Interface()))
}
