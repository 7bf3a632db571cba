package consumer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/qvdelta/qvdelta/internal/fault"
	"github.com/qvdelta/qvdelta/internal/output"
	"github.com/qvdelta/qvdelta/internal/report"
	"github.com/qvdelta/qvdelta/qvd"
)

const maxSpellings = 200

// writeAll replaces the file by one of these rows.
func (r *rewrite) writeAll(ctx context.Context, rows *qvd.Table) error {
	err := r.replace(ctx, r.position(), func(w io.WriterAt, header qvd.Header) (qvd.Result, error) {
		return qvd.Write(w, header, rows)
	})
	if err == nil {
		r.report.Mode, r.report.Changed = report.Full, r.checkpoint.Totals.Objects
	}
	return err
}

// splice replaces the file by itself, minus the impacted objects, plus their current rows.
func (r *rewrite) splice(ctx context.Context, c *change) error {
	old, position := r.found.Position, r.position()
	position.Spellings, position.ManySpellings = old.Spellings, old.ManySpellings
	var changed int64
	err := r.checkSpellings(c)
	if err == nil {
		err = r.replace(ctx, position, func(w io.WriterAt, header qvd.Header) (qvd.Result, error) {
			result, err := qvd.Splice(w, header, r.found.File, qvd.Delta{Key: r.mapping.Key(), Remove: c.keys, Add: c.rows})
			if err != nil {
				return result, err
			}
			var removed int64
			removed, changed = c.count(result.Matched)
			if want := position.Totals; int64(result.Rows) != want.Rows || old.Totals.Objects-removed+c.upserts != want.Objects {
				return result, needFull("the spliced file did not add up to the checkpoint's totals")
			}
			return result, nil
		})
	}
	if err == nil {
		r.report.Mode, r.report.Changed = report.Delta, changed
	} else if r.found.File != nil && !errors.As(err, new(needFull)) {
		if damage := r.verify(); damage != nil {
			return damage
		}
	}
	return err
}

// checkSpellings looks among the rows that leave for a number that several texts share. The file
// keeps one spelling of it, which might leave with them; only the topic knows those that remain.
func (r *rewrite) checkSpellings(c *change) error {
	old := r.found.Position
	if len(old.Spellings) == 0 && !old.ManySpellings {
		return nil
	}
	for row, err := range r.found.File.Select(r.mapping.Key(), c.keys) {
		if err != nil {
			return err
		}
		for field, value := range row {
			if value.Kind == qvd.Dual && (old.ManySpellings || slices.Contains(old.Spellings, [2]float64{float64(field), value.Number})) {
				return needFull(fmt.Sprintf("rows are leaving that may spell %v otherwise than those that stay (as: auto)", value.Number))
			}
		}
	}
	return nil
}

func (r *rewrite) position() output.Position {
	return output.PositionAt(r.checkpoint, r.mapping.Settings())
}

// replace has write fill a draft, and puts it in place.
func (r *rewrite) replace(ctx context.Context, position output.Position, write func(io.WriterAt, qvd.Header) (qvd.Result, error)) (err error) {
	if position.Ended, err = r.endedAt(ctx, position.Keys); err != nil {
		return err
	}
	fault.At(r.table.Name, "gathered")
	draft, err := r.found.NewDraft()
	if err != nil {
		return err
	}
	defer draft.Discard()
	// Only writing shows which numbers have several spellings. If there are new ones, which is
	// rare, the position must list them, and the file is written again.
	for listed := false; !listed; {
		header, err := position.Header(r.table.Name, r.mapping.Fields())
		if err != nil {
			return err
		}
		var result qvd.Result
		if err = errors.Join(draft.Truncate(0), fault.Error(r.table.Name, "write")); err == nil {
			result, err = write(draft.File, header)
		}
		if err != nil {
			return draft.Explain(err)
		}
		listed = listSpellings(&position, result.Respelled)
	}
	fault.At(r.table.Name, "written")
	backup, err := draft.Install(ctx, r.table.Name, func(cause error) {
		r.log.Warn("the file cannot be replaced yet; trying again", "cause", cause)
		if r.options.Waiting != nil {
			r.options.Waiting()
		}
	})
	if backup != "" {
		r.log.Info("kept the adopted file", "backup", backup)
	}
	return err
}

// listSpellings adds to a position's list, and reports whether all were there already.
func listSpellings(position *output.Position, respelled []qvd.Spelling) (listed bool) {
	listed = true
	for _, spelling := range respelled {
		pair := [2]float64{float64(spelling.Field), spelling.Number}
		if position.ManySpellings || slices.Contains(position.Spellings, pair) {
			continue
		}
		if position.Spellings, listed = append(slices.Clip(position.Spellings), pair), false; len(position.Spellings) > maxSpellings {
			position.Spellings, position.ManySpellings = nil, true
		}
	}
	return listed
}
