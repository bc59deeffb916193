package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/riverqueue/river"
)

const echoKind = "conformance_echo"

// echoArgs is the job that the library encodes itself.
type echoArgs struct {
	Behavior   string `json:"behavior"`
	DurationMS int64  `json:"duration_ms"`
	Message    string `json:"message"`
}

func (echoArgs) Kind() string { return echoKind }

// RawArgs carries any kind and JSON text. It is exported so that a type made at run time can embed it.
type RawArgs struct{ kind, text string }

func (a RawArgs) Kind() string                 { return a.kind }
func (a RawArgs) MarshalJSON() ([]byte, error) { return []byte(a.text), nil }

type anyJob struct {
	Kind     string
	ArgsJSON *string    `json:"args_json"`
	Paths    [][]string `json:"selected_unique_components"`
	Types    []string
}

// args builds a value whose type selects the job's paths, since River reads them from struct tags alone.
func (j anyJob) args() (river.JobArgs, error) {
	if j.ArgsJSON == nil {
		return nil, &failure{invalidParams, "args_json is missing"}
	}
	raw := RawArgs{cmp.Or(j.Kind, echoKind), *j.ArgsJSON}
	if len(j.Paths) == 0 {
		return raw, nil
	}
	for _, path := range j.Paths {
		if len(path) == 0 || slices.ContainsFunc(path, func(name string) bool { return name == "" || strings.Contains(name, ",") }) {
			return nil, &failure{unsupported, "a struct tag cannot hold an empty name or a comma"}
		}
	}
	fields := []reflect.StructField{{Name: "RawArgs", Type: reflect.TypeFor[RawArgs](), Anonymous: true}}
	maker := typeMaker{styles: j.Types}
	value := reflect.New(reflect.StructOf(append(fields, maker.fields(j.Paths)...))).Elem()
	value.Field(0).Set(reflect.ValueOf(raw))
	return value.Interface().(river.JobArgs), nil
}

// typeMaker writes the same paths in the ways that users do.
type typeMaker struct {
	styles  []string
	structs int
}

func (m *typeMaker) has(style string) bool { return slices.Contains(m.styles, style) }

func (m *typeMaker) fields(paths [][]string) []reflect.StructField {
	// Structs with equal fields are one Go type, so numbering the field names keeps them apart.
	prefix := "F"
	if !m.has("shared") {
		m.structs++
		prefix = fmt.Sprintf("S%dF", m.structs)
	}
	var leaves, parents []string
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 1 {
			leaves = append(leaves, path[0])
			continue
		}
		if below[path[0]] == nil {
			parents = append(parents, path[0])
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}

	var fields []reflect.StructField
	add := func(typ reflect.Type, name, more string) {
		if m.has("tag-options") {
			name += ",omitempty"
		} else if name == "-" {
			name += ","
		}
		tag := reflect.StructTag("json:" + strconv.Quote(name) + more)
		fields = append(fields, reflect.StructField{Name: prefix + strconv.Itoa(len(fields)), Type: typ, Tag: tag})
	}
	for place, name := range leaves {
		if slices.Index(leaves, name) == place {
			add(reflect.TypeFor[string](), name, ` river:"unique"`)
		}
	}
	for _, name := range parents {
		typ := reflect.StructOf(m.fields(below[name]))
		if m.has("pointers") {
			typ = reflect.PointerTo(typ)
		}
		add(typ, name, "")
	}
	if m.has("embedded") {
		return []reflect.StructField{{Name: prefix + "Base", Type: reflect.StructOf(fields), Anonymous: true}}
	}
	return fields
}
