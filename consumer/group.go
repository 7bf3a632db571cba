package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qvdelta/qvdelta/codec"
	"github.com/qvdelta/qvdelta/internal/config"
)

// minSession is the shortest session that brokers allow by default.
const minSession = 6 * time.Second

// Work is what a member does with a table for as long as ctx lasts. It calls commit after each
// rewrite, which shows the file's position to lag monitors.
type Work func(ctx context.Context, table config.Table, commit func())

// member is this process in the consumer group. The group only shares the tables out: keys gather
// in their topic, and each rewrite reads them from the position inside the file.
type member struct {
	*Consumer
	ctx    context.Context
	work   Work
	tables map[string]*share // by keys topic
	wait   sync.WaitGroup
}

type share struct {
	table   config.Table
	stop    context.CancelFunc // nil when another member has the table; the group's callbacks never overlap
	running sync.Mutex         // keeps work from overlapping the end of an earlier assignment
}

// Serve joins the consumer group, and runs work on each table while the group assigns it to this
// member. trouble hears of failures of the group itself. It returns when ctx ends.
func (c *Consumer) Serve(ctx context.Context, work Work, trouble func(error)) error {
	m := &member{Consumer: c, ctx: ctx, work: work, tables: map[string]*share{}}
	for _, table := range c.config.Tables {
		m.tables[codec.TopicsOf(c.config.Kafka.Prefix, table.Name).Keys] = &share{table: table}
	}
	topics := slices.Collect(maps.Keys(m.tables))
	session := max(minSession, c.config.TakeoverAfter)
	client, err := c.cluster.NewClient(
		kgo.ConsumerGroup(c.config.Kafka.Group),
		kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session),
		kgo.HeartbeatInterval(min(session/6, 3*time.Second)),
		kgo.MetadataMaxAge(2*time.Second), // a producer may make the topics at any time
		kgo.OnPartitionsAssigned(m.assigned),
		kgo.OnPartitionsRevoked(m.revoked),
		kgo.OnPartitionsLost(m.revoked),
	)
	if err != nil {
		return err
	}
	client.PauseFetchTopics(topics...)
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachError(func(_ string, _ int32, err error) {
			if errors.As(err, new(*kgo.ErrGroupSession)) && ctx.Err() == nil {
				trouble(c.cluster.Explain("stay in consumer group "+c.config.Kafka.Group, err))
			}
		})
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = client.LeaveGroupContext(leaving) // failing that, the session times out
	client.Close()
	m.wait.Wait()
	return nil
}

func (m *member) assigned(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	for topic := range topics {
		s := m.tables[topic]
		if s == nil || s.stop != nil {
			continue
		}
		var ctx context.Context
		ctx, s.stop = context.WithCancel(m.ctx)
		m.log.Info("the group assigned this table here", "table", s.table.Name)
		m.wait.Go(func() {
			s.running.Lock()
			defer s.running.Unlock()
			m.work(ctx, s.table, func() {
				offset := kgo.EpochOffset{Epoch: -1, Offset: m.memoryOf(s.table.Name).offset}
				ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
				defer cancel()
				client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{topic: {0: offset}}, nil)
			})
		})
	}
}

// revoked does not wait for a rewrite to end: a late one cannot put an older file in place.
func (m *member) revoked(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	for topic := range topics {
		if s := m.tables[topic]; s != nil && s.stop != nil {
			s.stop()
			s.stop = nil
			if m.ctx.Err() == nil {
				m.log.Info("the group took this table back", "table", s.table.Name)
			}
		}
	}
}
