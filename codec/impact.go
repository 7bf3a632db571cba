package codec

import "strconv"

// Op says what a record of the keys topic announces.
type Op string

// The operations. Upsert and Delete have a business key as their Kafka key; the others have none.
const (
	OpUpsert Op = "upsert" // the object was added or replaced: its rows are on the state topic
	OpDelete Op = "delete" // the object has no rows any more
	OpFull   Op = "full"   // a new stream starts: every object is impacted, and none is named
	OpEnd    Op = "end"    // the batch is whole, and so are all unfinished ones before it
)

// Impact is a record of the keys topic.
type Impact struct {
	Op     Op     `json:"op"`
	Stream string `json:"stream"`
	Batch  int64  `json:"batch"`
	// Chunks is the number of state records of an upserted object that had to be split, else 0.
	Chunks int `json:"chunks,omitempty"`
}

// Marshal returns the record's value.
func (i Impact) Marshal() []byte {
	value := append(appendHead(make([]byte, 0, 80), i.Stream, i.Batch), `,"op":`...)
	value = appendString(value, []byte(i.Op))
	if i.Chunks > 0 {
		value = strconv.AppendInt(append(value, `,"chunks":`...), int64(i.Chunks), 10)
	}
	return append(value, '}')
}

// ParseImpact reads a record of the keys topic.
func ParseImpact(key, value []byte) (Impact, error) {
	var i Impact
	if err := unmarshal(value, &i); err != nil {
		return Impact{}, err
	}
	if i.Stream == "" || i.Batch < 1 || i.Chunks < 0 || i.Chunks > maxChunks {
		return Impact{}, foreign("%.60q names no stream and batch", value)
	}
	switch i.Op {
	case OpUpsert, OpDelete:
		_, err := ParseKey(key)
		return i, err
	case OpFull, OpEnd:
		return i, nil
	}
	return Impact{}, foreign("its operation %.20q is unknown", i.Op)
}

// appendHead opens a record with the members that all have.
func appendHead(dst []byte, stream string, batch int64) []byte {
	dst = strconv.AppendInt(append(dst, `{"v":`...), Version, 10)
	dst = appendString(append(dst, `,"stream":`...), []byte(stream))
	return strconv.AppendInt(append(dst, `,"batch":`...), batch, 10)
}
