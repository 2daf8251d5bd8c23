package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// meaning says what a value stands for, where its Go type does not. On a list or map it applies to each value.
type meaning string

const (
	isAccount  meaning = "account"
	isAddress  meaning = "address"
	isArgv     meaning = "argv"
	isGlob     meaning = "glob"
	isName     meaning = "name"
	isNATS     meaning = "nats"
	isPath     meaning = "path"
	isPositive meaning = "positive"
	isProject  meaning = "project"
	isRule     meaning = "rule"
	isURL      meaning = "url"
	isVariable meaning = "variable"
	isVerbatim meaning = "verbatim"
)

// field is one key, as the tags of its struct field describe it.
type field struct {
	key     string // dotted, from where the walk began
	index   []int
	typ     reflect.Type
	is      meaning
	keys    meaning // of a map
	oneOf   []string
	max     float64 // 0 is none
	restart bool    // a reload cannot apply it
	help    string
}

// fields lists the keys of a struct, those of embedded structs included.
func fields(t reflect.Type) []field {
	var all []field
	for _, f := range reflect.VisibleFields(t) {
		key := f.Tag.Get("yaml")
		if f.Anonymous || key == "-" {
			continue
		}
		limit, _ := strconv.ParseFloat(f.Tag.Get("max"), 64)
		all = append(all, field{
			key: key, index: f.Index, typ: f.Type,
			is: meaning(f.Tag.Get("is")), keys: meaning(f.Tag.Get("keys")),
			oneOf: strings.Fields(f.Tag.Get("oneof")), max: limit,
			restart: f.Tag.Get("restart") != "", help: f.Tag.Get("help"),
		})
	}
	return all
}

// leaves lists the keys of a struct and of its sections, but does not enter lists or maps.
func leaves(t reflect.Type) []field {
	var all []field
	for _, f := range fields(t) {
		if f.typ.Kind() != reflect.Struct {
			all = append(all, f)
			continue
		}
		for _, leaf := range leaves(f.typ) {
			leaf.key = join(f.key, leaf.key)
			leaf.index = slices.Concat(f.index, leaf.index)
			all = append(all, leaf)
		}
	}
	return all
}

// settings lists the leaves of Config.
func settings() []field { return leaves(reflect.TypeFor[Config]()) }

// in returns the value that one of the settings has in c.
func (f field) in(c *Config) reflect.Value { return reflect.ValueOf(c).Elem().FieldByIndex(f.index) }

// variable names the environment variable of one of the settings. Only scalars and lists of them have one.
func (f field) variable() string {
	if f.typ.Kind() == reflect.Map || f.typ.Kind() == reflect.Slice && f.typ.Elem().Kind() == reflect.Struct {
		return ""
	}
	return "MINH_" + strings.ToUpper(strings.ReplaceAll(f.key, ".", "_"))
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func element(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
