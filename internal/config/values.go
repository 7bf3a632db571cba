package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qvdelta/qvdelta/internal/names"
)

// scalar reads one value that is not empty, with its variables expanded.
func scalar(schema object, set func(n node, text string) *Error) value {
	return value{schema: schema, read: func(n node) *Error {
		text, err := n.text()
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			return n.empty()
		}
		return set(n, text)
	}}
}

func text[T ~string](into *T) value {
	return scalar(object{"type": "string"}, func(_ node, text string) *Error {
		*into = T(text)
		return nil
	})
}

// sql expands no variables: $ has its own meanings there. An empty text clears a default.
func sql(into *string) value {
	return value{schema: object{"type": "string"}, read: func(n node) *Error {
		text, err := n.literal()
		*into = strings.TrimSpace(strings.TrimRight(text, "; \t\n"))
		return err
	}}
}

func integer(into *int, least, most int) value {
	return scalar(orVariable(object{"type": "integer", "minimum": least, "maximum": most}), func(n node, text string) *Error {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || number < least || number > most {
			return n.invalid("allowed", fmt.Sprintf("give a whole number from %d to %d", least, most))
		}
		*into = number
		return nil
	})
}

func boolean(into *bool) value {
	return scalar(orVariable(object{"type": "boolean"}), func(n node, text string) *Error {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on":
			*into = true
		case "false", "no", "off":
			*into = false
		default:
			return n.invalid("allowed", "write true or false")
		}
		return nil
	})
}

func choice(into *string, choices ...string) value {
	return scalar(orVariable(object{"enum": choices}), func(n node, text string) *Error {
		text = strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(choices, text) {
			return n.invalid("allowed", "choose among "+strings.Join(choices, ", ")+names.Suggest(text, choices))
		}
		*into = text
		return nil
	})
}

// list reads distinct texts. An empty list clears a default.
func list(into *[]string) value {
	schema := object{"type": []string{"array", "string"}, "items": object{"type": "string"}, "uniqueItems": true}
	return value{schema: schema, read: func(n node) *Error {
		var all []string
		for _, item := range n.items() {
			var one string
			if err := text(&one).read(item); err != nil {
				return err
			}
			if slices.Contains(all, one) {
				return item.invalid("allowed twice", "keep one")
			}
			all = append(all, one)
		}
		*into = all
		return nil
	}}
}
