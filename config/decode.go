package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// schemaKey is how a JSON file tells an editor where its schema is.
const schemaKey = "$schema"

// decode stores a node in v, the value of field f at path. Null leaves the default in place.
func (l *loader) decode(n *node, v reflect.Value, f field, path string) {
	if n.shape == null {
		return
	}
	l.written[path] = n.at
	var err error
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		l.decode(n, v.Elem(), f, path)
	case reflect.Struct:
		err = l.decodeStruct(n, v, path)
	case reflect.Map:
		err = l.decodeMap(n, v, f, path)
	case reflect.Slice:
		err = l.decodeList(n, v, f, path)
	default:
		var text string
		if text, err = l.text(n); err == nil {
			err = l.store(text, v, f, n.at)
		}
	}
	if err != nil {
		l.reject(path, "%s", err)
	}
}

func (l *loader) text(n *node) (string, error) {
	if n.shape != scalar {
		return "", errors.New("want a single value")
	}
	return l.expand(n)
}

func (l *loader) decodeStruct(n *node, v reflect.Value, path string) error {
	known := fields(v.Type())
	if n.shape != mapping {
		return fmt.Errorf("want keys and values, such as %s", known[0].key)
	}
	for _, e := range n.entries {
		i := slices.IndexFunc(known, func(f field) bool { return f.key == e.key.text })
		if i >= 0 {
			l.decode(e.value, v.FieldByIndex(known[i].index), known[i], join(path, known[i].key))
		} else if path != "" || e.key.text != schemaKey {
			l.unknownKey(e.key, known, path)
		}
	}
	return nil
}

func (l *loader) unknownKey(key *node, known []field, path string) {
	// With no space after its colon, a key runs into its value.
	name, _, _ := strings.Cut(key.text, ":")
	var names, elsewhere []string
	for _, f := range known {
		names = append(names, f.key)
	}
	for _, f := range settings() {
		if f.key == name || strings.HasSuffix(f.key, "."+name) {
			elsewhere = append(elsewhere, f.key)
		}
	}
	best, distance := nearest(name, names)
	hint := suggest(name, names)
	if distance <= 2 {
		l.faulty[join(path, best)] = true // so that it is not reported as missing too
	} else if elsewhere != nil {
		hint = "; check the indentation: there is " + strings.Join(elsewhere, " and ")
	}
	if path != "" {
		hint = " in " + path + hint
	}
	l.found.add(key.at, "unknown key%s%s", quoted(name), hint)
}

func (l *loader) decodeMap(n *node, v reflect.Value, f field, path string) error {
	if n.shape != mapping && f.keys == isProject {
		return errors.New("want project paths as keys, such as acme/api: {}")
	} else if n.shape != mapping {
		return errors.New("want keys and values, such as NAME: value")
	}
	v.Set(reflect.MakeMap(v.Type()))
	seen := map[string]bool{}
	for _, e := range n.entries {
		key, err := l.expand(e.key)
		if err == nil {
			key, err = l.clean(key, field{is: f.keys}, e.key.at)
		}
		identity := key
		if f.keys == isProject {
			identity = strings.ToLower(key)
		}
		if err == nil && seen[identity] {
			err = fmt.Errorf("%s is listed twice", key)
		}
		if err != nil {
			l.found.add(e.key.at, "%s: %s", path, err)
			continue
		}
		seen[identity] = true
		value := reflect.New(v.Type().Elem()).Elem()
		l.decode(e.value, value, f, join(path, key))
		v.SetMapIndex(reflect.ValueOf(key), value)
	}
	return nil
}

func (l *loader) decodeList(n *node, v reflect.Value, f field, path string) error {
	if n.shape == scalar && v.Type().Elem().Kind() == reflect.String {
		return l.decodeInlineList(n, v, f)
	}
	if n.shape != list {
		return errors.New("want a list")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		at := element(path, i)
		l.written[at] = item.at
		if item.shape == null {
			l.reject(at, "%s", errEmptyItem)
		}
		l.decode(item, v.Index(i), f, at)
		if blankItem(v, i, f) {
			l.reject(at, "%s", errEmptyItem)
		}
	}
	return nil
}

var errEmptyItem = errors.New("a list cannot hold an empty value")

// blankItem reports an empty string in a list, where only a command's arguments may be one.
func blankItem(v reflect.Value, i int, f field) bool {
	return v.Index(i).Kind() == reflect.String && v.Index(i).IsZero() && (f.is != isArgv || i == 0)
}

// decodeInlineList reads a list from one value, which is all that a variable can hold.
func (l *loader) decodeInlineList(n *node, v reflect.Value, f field) error {
	text, err := l.expand(n)
	if err != nil {
		return err
	}
	items, err := splitList(strings.TrimSpace(text), f)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := l.store(item, v.Index(i), f, n.at); err != nil {
			return err
		}
		if blankItem(v, i, f) {
			return errEmptyItem
		}
	}
	return nil
}

func splitList(text string, f field) ([]string, error) {
	var items []string
	bracketed := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	switch {
	case text == "", bracketed && json.Unmarshal([]byte(text), &items) == nil:
		return items, nil
	case f.typ == reflect.TypeFor[[]Secret]():
		return []string{text}, nil // a piece of a secret would be a weaker secret
	case bracketed:
		return nil, errors.New(`want a JSON array of strings, such as ["a", "b"], or values separated by commas`)
	case f.is != isArgv:
		return splitCommas(text), nil
	case strings.ContainsAny(text, "\"'`\\$|&;<>*\n"):
		return nil, errors.New(`no shell reads this; write a list, such as ["sh", "-c", "..."]`)
	}
	return strings.Fields(text), nil
}

// splitCommas splits at commas and line ends, but not inside a glob's braces.
func splitCommas(text string) []string {
	var items []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == '\n', r == ',' && depth <= 0:
			items, start = append(items, text[start:i]), i+1
		}
	}
	return slices.DeleteFunc(append(items, text[start:]), func(s string) bool { return strings.TrimSpace(s) == "" })
}

// store converts one value's text to the type of v.
func (l *loader) store(text string, v reflect.Value, f field, at origin) error {
	switch {
	case v.Kind() == reflect.String:
		s, err := l.clean(text, f, at)
		v.SetString(s)
		return err
	case v.Kind() == reflect.Bool:
		b, err := parseBool(text)
		v.SetBool(b)
		return err
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := parseDuration(text, f)
		v.SetInt(int64(d))
		return err
	case v.Kind() == reflect.Int:
		n, err := parseInt(text, f)
		v.SetInt(n)
		return err
	}
	x, err := parseNumber(text, f)
	v.SetFloat(x)
	return err
}
