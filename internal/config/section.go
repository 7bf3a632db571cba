package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/qvdelta/qvdelta/internal/names"
)

// A value reads one kind of setting into the field that it was made for.
type value struct {
	read   func(node) *Error
	schema object // its JSON Schema
	keys   []key  // of a section
}

type object = map[string]any

// given holds the settings that a section's block wrote, by key.
type given map[string]node

// section reads a block of keys, and then calls check, if there is one.
func section(keys []key, check func(node, given) *Error) value {
	return value{keys: keys, schema: sectionSchema(keys), read: func(n node) *Error {
		found, err := match(n, keys)
		if err != nil {
			return err
		}
		for _, k := range keys {
			child, ok := found[k.name]
			if !ok && k.required {
				return n.fail(fmt.Sprintf("%q is missing", k.name), "add it: "+k.doc)
			}
			if !ok {
				continue
			}
			child.unused = n.unused || k.only != 0 && k.only&n.need == 0
			if err := k.value.read(child); err != nil && (!err.elsewhere || !child.unused) {
				return err
			}
		}
		if check == nil {
			return nil
		}
		return check(n, found)
	}}
}

// preset sets the defaults of a section and of those within it.
func (v value) preset(n node) *Error {
	for _, k := range v.keys {
		set := k.value.preset
		if k.preset != "" {
			set = k.value.read
		}
		if err := set(n.child(k.name, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: k.preset})); err != nil {
			return err
		}
	}
	return nil
}

// match finds each key of a block, in any letter case. A key without a value counts as left out.
func match(n node, keys []key) (given, *Error) {
	pairs, err := n.pairs(strings.ToLower)
	if err != nil {
		return nil, err
	}
	known := make([]string, len(keys))
	for i, k := range keys {
		known[i] = k.name
	}
	found := given{}
	for _, p := range pairs {
		name := strings.ToLower(p.key.Value)
		switch {
		case n.label+n.table == "" && strings.HasPrefix(name, "x-"): // a place for anchors
		case !slices.Contains(known, name):
			return nil, n.at(p.key).fail("unknown "+n.describeKey(p.key.Value), unknownKeyFix(name, known))
		case !isNull(p.value):
			found[name] = n.child(name, p.value)
		}
	}
	return found, nil
}

func unknownKeyFix(name string, known []string) string {
	switch {
	case strings.ContainsRune(name, '\u00a0'):
		return "the line holds a no-break space: use plain spaces"
	case strings.ContainsAny(name, ":="):
		return "write `key: value`, with a colon and a space"
	}
	if places := placesOf(name, sectionSchema(topKeys(new(Config))), "at the top level"); len(places) > 0 {
		return "it belongs " + strings.Join(places, " or ")
	}
	if hint := names.Suggest(name, known); hint != "" {
		return strings.TrimPrefix(hint, "; ")
	}
	return "the keys here are " + strings.Join(known, ", ")
}

// placesOf lists the blocks that have a key of this name.
func placesOf(name string, schema object, here string) []string {
	var places []string
	for _, through := range []string{"items", "additionalProperties"} {
		if inner, ok := schema[through].(object); ok {
			places = append(places, placesOf(name, inner, here)...)
		}
	}
	properties, _ := schema["properties"].(object)
	if properties[name] != nil {
		places = append(places, here)
	}
	for _, child := range slices.Sorted(maps.Keys(properties)) {
		if inner, ok := properties[child].(object); ok && child != "defaults" {
			places = append(places, placesOf(name, inner, "under `"+child+"`")...)
		}
	}
	return places
}

func (g given) has(name string) bool {
	_, ok := g[name]
	return ok
}
