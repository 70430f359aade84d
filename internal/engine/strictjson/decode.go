package strictjson

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

func (d *Document) decode(n *node, v reflect.Value) error {
	if err := d.fill(n, v); err != nil {
		return err
	}
	return d.locate(n, validate(v))
}

// validate has a value check itself, after the structs that it embeds.
func validate(v reflect.Value) error {
	if v.Kind() == reflect.Struct {
		for _, i := range layoutOf(v.Type()).embedded {
			if err := validate(v.Field(i)); err != nil {
				return err
			}
		}
	}
	if validator, ok := v.Addr().Interface().(Validator); ok {
		return validator.Validate()
	}
	return nil
}

func (d *Document) fill(n *node, v reflect.Value) error {
	raw := d.text[n.start:n.end]
	switch v.Addr().Interface().(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return d.unmarshal(n, v)
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem())
	case kind == reflect.Struct && raw[0] == '{':
		return d.fillStruct(n, v)
	case kind == reflect.Map && raw[0] == '{':
		return d.fillMap(n, v)
	case kind == reflect.Slice && raw[0] == '[':
		v.Set(reflect.MakeSlice(v.Type(), len(n.children), len(n.children)))
		for i, item := range n.children {
			if err := d.decode(item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case kind == reflect.String && raw[0] == '"':
		s, _ := unquote(raw)
		v.SetString(s)
		return nil
	}
	return d.unmarshal(n, v)
}

func (d *Document) unmarshal(n *node, v reflect.Value) error {
	raw := d.text[n.start:n.end]
	if string(raw) == "null" {
		return d.errorAt(n.start, n, "found null; give a value, or leave this out")
	}
	err := json.Unmarshal(raw, v.Addr().Interface())
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return d.locate(n, err)
	}
	if _, err := strconv.ParseInt(string(raw), 10, 64); errors.Is(err, strconv.ErrRange) {
		return d.errorAt(n.start, n, "%.40s is too large", raw)
	}
	found := cmp.Or(map[byte]string{'{': "an object", '[': "a list"}[raw[0]], fmt.Sprintf("%.40s", raw))
	return d.errorAt(n.start, n, "found %s; expected %s", found, describe(mismatch.Type))
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object, in { }"
	case reflect.Slice, reflect.Array:
		return "a list, in [ ]"
	case reflect.String:
		return "text in double quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return "a whole number, 0 or more, without a point or quotes"
	}
	return "a whole number, without a point or quotes"
}

func (d *Document) fillStruct(n *node, v reflect.Value) error {
	fields := layoutOf(v.Type()).fields
	seen := map[any]*node{}
	for _, member := range n.children {
		index, known := fields[member.key]
		if !known {
			keys := slices.Sorted(maps.Keys(fields))
			if near := Nearest(member.key, keys); near != "" {
				return d.errorAt(member.keyAt, n, "unknown key %.60q; did you mean %q?", member.key, near)
			}
			return d.errorAt(member.keyAt, n, "unknown key %.60q; the keys here are %s", member.key, strings.Join(keys, ", "))
		}
		if err := d.fillMember(member, member.key, seen, v.FieldByIndex(index)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) fillMap(n *node, v reflect.Value) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.children)))
	seen := map[any]*node{}
	for _, member := range n.children {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if !key.CanInt() {
			key.SetString(member.key)
		} else if number, err := strconv.ParseUint(member.key, 10, key.Type().Bits()-1); err == nil {
			key.SetInt(int64(number))
		} else {
			return d.errorAt(member.keyAt, n, "found the key %.40q; expected a whole number, 0 or more", member.key)
		}
		if err := d.fillMember(member, key.Interface(), seen, value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (d *Document) fillMember(member *node, key any, seen map[any]*node, v reflect.Value) error {
	if first := seen[key]; first != nil {
		return d.errorAt(member.keyAt, member.parent, "the key %.60q is also on line %d; merge the two", member.key, d.line(first.keyAt))
	}
	seen[key] = member
	return d.decode(member, v)
}

// layout says where a struct's keys go.
type layout struct {
	fields   map[string][]int
	embedded []int
}

var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{fields: map[string][]int{}}
	for i := range t.NumField() {
		f := t.Field(i)
		switch key, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case !f.IsExported() || key == "-":
		case key == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			l.embedded = append(l.embedded, i)
			for key, index := range layoutOf(f.Type).fields {
				l.fields[key] = append([]int{i}, index...)
			}
		default:
			l.fields[cmp.Or(key, f.Name)] = []int{i}
		}
	}
	layouts.Store(t, l)
	return l
}
