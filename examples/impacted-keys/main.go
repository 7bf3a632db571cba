// Command impacted-keys follows a table's keys topic with segmentio/kafka-go, and prints each
// record as a line of JSON until Ctrl-C. This is where to drop a cache entry or queue a job.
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

	"github.com/segmentio/kafka-go"

	"github.com/qvdelta/qvdelta/codec"
)

type line struct {
	Offset int64     `json:"offset"`
	Batch  int64     `json:"batch"`
	Op     codec.Op  `json:"op"`
	Key    []*string `json:"key,omitempty"`
}

func main() {
	brokers := flag.String("brokers", "localhost:9092", "addresses, separated by commas")
	prefix := flag.String("prefix", "qvdelta", "kafka.prefix of the producer")
	table := flag.String("table", "COMMANDES_DETAIL", "name of the table")
	from := flag.Int64("from", 0, "offset to start at: one more than the last that was handled")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	topic := codec.TopicsOf(*prefix, *table).Keys
	err := follow(ctx, kafka.TCP(strings.Split(*brokers, ",")...), topic, *from, show)
	if ctx.Err() == nil {
		log.Fatalf("%s: %v", topic, err)
	}
	stop()
}

func show(offset int64, key, value []byte) error {
	impact, err := codec.ParseImpact(key, value)
	if err != nil {
		return fmt.Errorf("offset %d: %w", offset, err)
	}
	out := line{Offset: offset, Batch: impact.Batch, Op: impact.Op}
	if impact.Op == codec.OpUpsert || impact.Op == codec.OpDelete {
		if err := json.Unmarshal(key, &out.Key); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}
