package producer

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/qvdelta/qvdelta/codec"
	"github.com/qvdelta/qvdelta/internal/kafka"
)

// glance is a first look at the topics, taken while the database is busy with the snapshot.
type glance struct {
	done                     sync.WaitGroup
	checkpoint               *codec.Checkpoint
	missing                  []string
	checkpointErr, topicsErr error
}

func (c *cycle) glance(ctx context.Context) *glance {
	g := new(glance)
	g.done.Go(func() { g.checkpoint, g.checkpointErr = c.cluster.Checkpoint(ctx, c.names.Checkpoint) })
	g.done.Go(func() { g.missing, g.topicsErr = c.cluster.CheckTopics(ctx, c.names) })
	return g
}

// fence shuts earlier producers out, then reads what they left on the topics.
func (c *cycle) fence(ctx context.Context, glance *glance) (err error) {
	// First without the fence too: another database must not even disturb the rightful producer.
	glance.done.Wait()
	if err := cmp.Or(c.accept(glance.checkpoint, glance.checkpointErr), glance.topicsErr); err != nil {
		return err
	}
	if len(glance.missing) > 0 {
		if err := c.cluster.CreateTopics(ctx, c.names); err != nil {
			return err
		}
	}
	if c.publisher, err = c.cluster.Fence(ctx, c.names); err != nil {
		return err
	}
	// A producer that lost the lock while it was paused has just fenced its successor, who will
	// start again. It must go no further itself.
	if _, err = c.conn.Exec(ctx, "SELECT"); err != nil {
		err = fmt.Errorf("lost the table's lock: %w", err)
	} else {
		err = c.readTopics(ctx)
	}
	if err != nil {
		c.publisher.Close()
	}
	return err
}

func (c *cycle) readTopics(ctx context.Context) (err error) {
	if err := c.accept(c.cluster.Checkpoint(ctx, c.names.Checkpoint)); err != nil {
		return err
	}
	if c.topics, err = c.cluster.DescribeAll(ctx, c.names); err != nil {
		return err
	}
	c.lastKey, err = c.cluster.LastImpact(ctx, c.topics.Keys)
	if c.options.Full && kafka.IsUnreadable(err) {
		return nil
	}
	return err
}

// accept takes what was read of the checkpoint topic as the previous checkpoint.
func (c *cycle) accept(checkpoint *codec.Checkpoint, err error) error {
	c.previous = checkpoint
	if c.options.Full && kafka.IsUnreadable(err) {
		return nil
	}
	if err != nil || c.previous == nil || c.options.Full {
		return err
	}
	if theirs, ours := c.previous.Source, c.source.Identity; theirs.Cluster != ours.Cluster || theirs.Database != ours.Database {
		return fmt.Errorf("its topics are fed by another database: %q of cluster %s, and this is %q of cluster %s; "+
			"give this one its own kafka.prefix, or, if it replaces the other (a move, an upgrade), run once with --full",
			theirs.Database, theirs.Cluster, ours.Database, ours.Cluster)
	}
	return nil
}
