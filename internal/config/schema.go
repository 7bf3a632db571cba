package config

import (
	"encoding/json"
	"maps"
	"strconv"
)

// JSONSchema describes the configuration for editors. It knows keys and choices in lower case only.
func JSONSchema() ([]byte, error) {
	schema := sectionSchema(topKeys(new(Config)))
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "qvdelta configuration"
	schema["patternProperties"] = object{"^x-": object{"description": "Ignored: a place for YAML anchors."}}
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

func sectionSchema(keys []key) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, k := range keys {
		property := maps.Clone(k.value.schema)
		property["description"] = k.doc
		if k.preset != "" {
			property["default"] = typed(k.preset)
		}
		if k.required {
			required = append(required, k.name)
			schema["required"] = required
		}
		properties[k.name] = property
	}
	return schema
}

func typed(preset string) any {
	if number, err := strconv.Atoi(preset); err == nil {
		return number
	}
	if flag, err := strconv.ParseBool(preset); err == nil {
		return flag
	}
	return preset
}

// orVariable also allows a text that names a variable.
func orVariable(choices ...object) object {
	return object{"anyOf": append(choices, object{"type": "string", "pattern": `\$\{`})}
}
