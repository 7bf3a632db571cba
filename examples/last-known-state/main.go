// Command last-known-state keeps a copy of a table in memory, with franz-go. Each time that the
// copy equals a new batch, it prints a line of JSON with what changed, until Ctrl-C.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qvdelta/qvdelta/codec"
)

func main() {
	brokers := flag.String("brokers", "localhost:9092", "addresses, separated by commas")
	prefix := flag.String("prefix", "qvdelta", "kafka.prefix of the producer")
	table := flag.String("table", "COMMANDES_DETAIL", "name of the table")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	if err := follow(ctx, strings.Split(*brokers, ","), codec.TopicsOf(*prefix, *table)); ctx.Err() == nil {
		log.Fatal(err)
	}
	stop()
}

func follow(ctx context.Context, brokers []string, topics codec.Topics) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumeTopics(topics.State, topics.Checkpoint), // from their start, in no group
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),       // the default would show aborted records
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	table, out := newReplica(), json.NewEncoder(os.Stdout)
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if record.Topic == topics.Checkpoint {
				table.checkpoint, err = codec.ParseCheckpoint(record.Value)
			} else {
				err = table.apply(record.Partition, record.Key, record.Value)
			}
			if err != nil {
				return fmt.Errorf("topic %s, offset %d: %w", record.Topic, record.Offset, err)
			}
			if batch := table.settle(); batch != nil {
				if err := out.Encode(batch); err != nil {
					return err
				}
			}
		}
	}
}
