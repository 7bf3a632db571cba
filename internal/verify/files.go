package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qvdelta/qvdelta/internal/mapping"
	"github.com/qvdelta/qvdelta/internal/output"
	"github.com/qvdelta/qvdelta/qvd"
)

// files is what a table's output holds at one position. An object's rows may be anywhere in them.
// They stay readable after a consumer replaces them.
type files struct {
	open     []*qvd.File
	position *output.Position
}

// unusable is why there are no files to compare.
type unusable struct {
	state  output.State
	reason string
}

func (u unusable) Error() string { return u.reason }

// lookAtFiles opens a table's files and checks their checksums. It is all that verify knows of how
// they are laid out.
func lookAtFiles(folder, table string) (*files, error) {
	found, err := output.Look(output.Path(folder, table))
	if err != nil {
		return nil, err
	}
	if err = found.Verify(); err == nil && found.State == output.Ours {
		return &files{open: []*qvd.File{found.File}, position: found.Position}, nil
	}
	found.Close()
	switch {
	case err != nil:
		return nil, err
	case found.State == output.Missing:
		return nil, unusable{found.State, "there is no file " + found.Path}
	case found.State == output.Foreign:
		return nil, unusable{found.State, fmt.Sprintf("%s %v; move it away, or run `qvdelta consume --once --adopt`", found.Path, found.Why)}
	}
	return nil, unusable{found.State, "the file is unusable: " + found.Why.Error()}
}

func (c *check) openFiles() (err error) {
	if c.NoOutput != "" {
		c.report.File.note(Unchecked, c.NoOutput)
		return nil
	}
	c.files, err = lookAtFiles(c.Config.Output, c.table.Name)
	why, ok := errors.AsType[unusable](err)
	switch {
	case !ok:
		return err
	case why.state == output.Missing:
		c.report.File.note(Behind, why.reason)
	default:
		c.report.File.note(Wrong, why.reason)
	}
	return nil
}

// placeFiles keeps the files only if their values can be compared with the checkpoint's.
func (c *check) placeFiles() (err error) {
	if c.files == nil {
		return nil
	}
	if c.mapping, err = mapping.New(c.checkpoint.Schema, c.table, nil); err != nil {
		return err
	}
	finding, at, checkpoint := &c.report.File, c.files.position, c.checkpoint
	sameStream := at.Stream == checkpoint.Stream
	switch {
	case sameStream && at.Batch > checkpoint.Batch, !sameStream && at.Snapshot.After(checkpoint.Snapshot):
		c.keepFile = true
		finding.note(Wrong, fmt.Sprintf("it is later than its topics, which end at batch %d; a producer must run", checkpoint.Batch))
	case !sameStream:
		finding.note(Behind, "the next rewrite replays the topic: the producer started a new stream")
	case at.Settings != c.mapping.Settings():
		finding.note(Behind, "the next rewrite replays the topic: the fields or the time zone changed")
	case slices.ContainsFunc(c.files.open, c.hasOtherFields):
		finding.note(Wrong, fmt.Sprintf("its fields are not %q, in their formats", c.fieldNames()))
	default:
		finding.Status, finding.Compared = Equal, true
		return nil
	}
	c.dropFiles()
	return nil
}

func (c *check) hasOtherFields(file *qvd.File) bool {
	return !slices.EqualFunc(file.Header().Fields, c.mapping.Fields(), func(a, b qvd.Field) bool {
		return a.Name == b.Name && a.Format.Type == b.Format.Type
	})
}

func (c *check) fieldNames() (names []string) {
	for _, field := range c.mapping.Fields() {
		names = append(names, field.Name)
	}
	return names
}

func (c *check) dropFiles() {
	if c.files != nil {
		for _, file := range c.files.open {
			_ = file.Close() // it was only read
		}
	}
	c.files = nil
}
