package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"
)

// Under read_committed a broker holds back open transactions, but it still sends aborted records,
// with a list of the transactions to drop. kafka.Reader and Client.Fetch ignore that list. So this
// file sends the fetch request itself, through kafka-go's transport, and applies it.

type visitor func(offset int64, key, value []byte) error

// follow calls visit with each committed record of a keys topic, until ctx ends or it cannot go on.
func follow(ctx context.Context, brokers net.Addr, topic string, offset int64, visit visitor) error {
	for ctx.Err() == nil {
		page, err := fetchPage(ctx, brokers, topic, offset)
		switch {
		case errors.Is(err, kafka.OffsetOutOfRange):
			return fmt.Errorf("offset %d has expired, or the topic was made again; %s", offset, wayOn(ctx, brokers, topic))
		case err == nil:
			if offset, err = readPage(page, offset, visit); err != nil {
				return err
			}
		case ctx.Err() == nil: // a broker is away, or no producer has made the topic yet
			log.Printf("%s: %v; trying again", topic, err)
			time.Sleep(time.Second)
		}
	}
	return ctx.Err()
}

func fetchPage(ctx context.Context, brokers net.Addr, topic string, offset int64) (*fetch.ResponsePartition, error) {
	const pageBytes = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	answer, err := kafka.DefaultTransport.RoundTrip(ctx, brokers, &fetch.Request{
		ReplicaID: -1, SessionEpoch: -1, MaxWaitTime: 5000, MinBytes: 1, MaxBytes: pageBytes,
		IsolationLevel: int8(kafka.ReadCommitted),
		Topics: []fetch.RequestTopic{{Topic: topic, Partitions: []fetch.RequestPartition{{
			FetchOffset: offset, PartitionMaxBytes: pageBytes, CurrentLeaderEpoch: -1, LogStartOffset: -1,
		}}}},
	})
	if err != nil {
		return nil, err
	}
	topics := answer.(*fetch.Response).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return nil, protocol.ErrNoPartition
	}
	page := &topics[0].Partitions[0]
	if page.ErrorCode != 0 {
		return nil, kafka.Error(page.ErrorCode)
	}
	return page, nil
}

// readPage visits the committed records from an offset on, and returns the offset to fetch next.
func readPage(page *fetch.ResponsePartition, offset int64, visit visitor) (next int64, err error) {
	stream, ok := page.RecordSet.Records.(*protocol.RecordStream)
	if !ok {
		return offset, nil // nothing new
	}
	aborted := page.AbortedTransactions
	// An aborted transaction runs from its first offset to its producer's next marker.
	covers := func(producer, at int64) func(fetch.ResponseTransaction) bool {
		return func(t fetch.ResponseTransaction) bool { return t.ProducerID == producer && t.FirstOffset <= at }
	}
	for _, batch := range stream.Records {
		hidden := true
		switch batch := batch.(type) {
		case *protocol.ControlBatch:
			aborted = slices.DeleteFunc(aborted, covers(batch.ProducerID, batch.BaseOffset))
		case *protocol.RecordBatch:
			hidden = batch.Attributes.Transactional() && slices.ContainsFunc(aborted, covers(batch.ProducerID, batch.BaseOffset))
		}
		if offset, err = readBatch(batch, offset, hidden, visit); err != nil {
			return 0, err
		}
	}
	return offset, nil
}

func readBatch(batch protocol.RecordReader, offset int64, hidden bool, visit visitor) (next int64, err error) {
	for {
		record, err := batch.ReadRecord()
		if errors.Is(err, io.EOF) {
			return offset, nil
		}
		if err != nil {
			return 0, err
		}
		// A batch comes whole, even if it starts before the offset that was asked for.
		if !hidden && record.Offset >= offset {
			key, keyErr := protocol.ReadAll(record.Key)
			value, valueErr := protocol.ReadAll(record.Value)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return 0, err
			}
			if err := visit(record.Offset, key, value); err != nil {
				return 0, err
			}
		}
		offset = max(offset, record.Offset+1)
	}
}

// wayOn says how to go on after keys were missed.
func wayOn(ctx context.Context, brokers net.Addr, topic string) string {
	const advice = "treat every object as impacted, and start again with -from "
	answer, err := (&kafka.Client{Addr: brokers}).ListOffsets(ctx, &kafka.ListOffsetsRequest{
		Topics: map[string][]kafka.OffsetRequest{topic: {kafka.FirstOffsetOf(0)}},
	})
	if err != nil || len(answer.Topics[topic]) != 1 {
		return advice + "and the topic's first offset"
	}
	return fmt.Sprint(advice, answer.Topics[topic][0].FirstOffset)
}
