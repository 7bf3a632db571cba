package main

import (
	"time"

	"github.com/qvdelta/qvdelta/codec"
)

// replica is the last-known state of every object. It may stand between two batches: only when
// its totals are a checkpoint's does it equal the source at one snapshot.
type replica struct {
	checkpoint *codec.Checkpoint // the last one read
	// A new stream may move a key to another partition, and the tombstone that it leaves in the
	// old one may be read last. So each partition has its own objects.
	partitions map[int32]*partition
	totals     codec.Totals

	changed map[string]bool // the keys read since the last batch that was shown
	shown   *batch
}

type partition struct {
	reader  codec.StateReader
	objects map[string]object
}

type object struct {
	rows   [][]*string
	digest codec.Digest
}

// batch is one line of the output.
type batch struct {
	Stream   string    `json:"stream"`
	Batch    int64     `json:"batch"`
	Snapshot time.Time `json:"snapshot"`
	Rows     int64     `json:"rows"`
	Columns  []string  `json:"columns"`
	// Changed gives the rows of each key, or null for an object that was deleted.
	Changed map[string][][]*string `json:"changed"`
}

func newReplica() *replica {
	return &replica{partitions: map[int32]*partition{}, changed: map[string]bool{}}
}

// apply takes a record of the state topic.
func (r *replica) apply(number int32, key, value []byte) error {
	if r.partitions[number] == nil {
		r.partitions[number] = &partition{objects: map[string]object{}}
	}
	p := r.partitions[number]
	state, err := p.reader.Read(key, value)
	if state == nil {
		return err // without one, this was a chunk and more are to come
	}
	name := string(state.Key)
	old := p.objects[name]
	r.totals.Remove(int64(len(old.rows)), old.digest)
	delete(p.objects, name)
	if !state.Deleted {
		p.objects[name] = object{copyRows(state.Rows), state.Digest}
		r.totals.Add(int64(len(state.Rows)), state.Digest)
	}
	r.changed[name] = true
	return nil
}

// copyRows takes rows out of the reader's memory, which its next call reuses.
func copyRows(rows [][][]byte) [][]*string {
	copied := make([][]*string, len(rows))
	for i, row := range rows {
		copied[i] = make([]*string, len(row))
		for j, value := range row {
			if value != nil {
				copied[i][j] = new(string(value))
			}
		}
	}
	return copied
}

// settle returns the batch that the replica equals, unless there is none or it was shown.
func (r *replica) settle() *batch {
	c := r.checkpoint
	if c == nil || c.Totals != r.totals || r.shown != nil && r.shown.Stream == c.Stream && r.shown.Batch == c.Batch {
		return nil
	}
	r.shown = &batch{c.Stream, c.Batch, c.Snapshot, c.Totals.Rows, c.Schema.Names(), map[string][][]*string{}}
	for key := range r.changed {
		r.shown.Changed[key] = r.rows(key)
	}
	clear(r.changed)
	return r.shown
}

func (r *replica) rows(key string) [][]*string {
	for _, p := range r.partitions {
		if found, ok := p.objects[key]; ok {
			return found.rows
		}
	}
	return nil
}
