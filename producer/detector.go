package producer

import (
	"context"
	"fmt"

	"github.com/qvdelta/qvdelta/codec"
	"github.com/qvdelta/qvdelta/internal/config"
	"github.com/qvdelta/qvdelta/internal/source"
)

// detector names candidates: at least every object that differs from the ledger. The methods are
// called in this order; a FULL leaves out waiting and detect.
type detector interface {
	// prepare runs in a transaction before the snapshot, and returns what else to lock.
	prepare(ctx context.Context, c *cycle, relation source.Relation) (locks []string, err error)
	// observe runs in the snapshot, and refuses a source that the detector cannot follow.
	observe(ctx context.Context, c *cycle) error
	// waiting reports that this cycle should not look for changes.
	waiting() bool
	detect(ctx context.Context, c *cycle, changes *changes) error
	// record keeps what the next cycle and the subscribers need.
	record(head *head, checkpoint *codec.Checkpoint)
}

func newDetector(table config.Table) detector {
	if table.Detect == config.DetectEmaj {
		return new(emajLog)
	}
	return snapshotDiff{}
}

// snapshotDiff compares each object's probe with the ledger's.
type snapshotDiff struct{}

func (snapshotDiff) prepare(context.Context, *cycle, source.Relation) ([]string, error) {
	return nil, nil
}

func (snapshotDiff) observe(context.Context, *cycle) error { return nil }

func (snapshotDiff) waiting() bool { return false }

func (snapshotDiff) record(head *head, checkpoint *codec.Checkpoint) {
	head.Emaj, checkpoint.Mark = nil, ""
}

// detect avoids grouping a table by key for as long as it can. The ledger is right exactly when its
// probes add up to the table's. Rows written since the last cycle show inserts and updates; only
// rows that left an object, or moved on disk, call for the whole comparison.
func (snapshotDiff) detect(ctx context.Context, c *cycle, changes *changes) error {
	c.report.Detect = config.DetectSnapshot
	if c.source.Versioned {
		var total int64
		if err := c.conn.QueryRow(ctx, c.source.TotalSQL()).Scan(&total); err != nil || total == c.ledger.head.Probes {
			return c.source.Explain(err)
		}
		if err := changes.consider(ctx, c.source.WrittenSQL(c.ledger.head.Horizon)); err != nil || total == c.ledger.head.Probes {
			return err
		}
	}
	// A FULL JOIN takes no IS NOT DISTINCT FROM.
	return changes.consider(ctx, fmt.Sprintf(`
		SELECT %s
		FROM (%s) new FULL JOIN %s old ON %s
		WHERE new.probe IS DISTINCT FROM old.probe`,
		c.ledger.keyColumns("coalesce(new.k?, old.k?)", ", "), c.source.ProbesSQL(), c.ledger.objects(),
		c.ledger.keyColumns("coalesce(new.k?, '') = coalesce(old.k?, '') AND (new.k? IS NULL) = (old.k? IS NULL)", " AND ")))
}
