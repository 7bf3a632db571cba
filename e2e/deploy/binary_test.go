package deploy

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestWhatTheBinaryIsBuiltFrom(t *testing.T) {
	t.Parallel()
	const module = "github.com/qvdelta/qvdelta/"
	packages, err := exec.Command("go", "list", "-deps", module+"cmd/qvdelta").Output()
	must(t, err)
	context := strings.Fields(shipped(t, ".dockerignore"))
	for _, path := range strings.Fields(string(packages)) {
		if path == "testing" || strings.Contains(path, "segmentio/kafka-go") || strings.Contains(path, "jsonschema") {
			t.Errorf("%s is for tests and examples, yet the binary imports it", path)
		}
		if own, ok := strings.CutPrefix(path, module); ok {
			if folder, _, _ := strings.Cut(own, "/"); !slices.Contains(context, "!"+folder) {
				t.Errorf("the image cannot be built without %s: add !%s to .dockerignore", own, folder)
			}
		}
	}
}
