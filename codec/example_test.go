package codec_test

import (
	"fmt"
	"log"

	"github.com/qvdelta/qvdelta/codec"
)

func ExampleTopicsOf() {
	fmt.Println(codec.TopicsOf("qvdelta", "COMMANDES_DETAIL").Keys)
	fmt.Println(codec.TopicsOf("erp", "Ventes 2024.T1").State)
	// Output:
	// qvdelta.COMMANDES_DETAIL.keys
	// erp.Ventes-202024-2ET1.state
}

func ExampleParseImpact() {
	key, value := []byte(`["CMD-1024",null]`), []byte(`{"v":1,"stream":"s1","batch":7,"op":"upsert"}`)

	impact, err := codec.ParseImpact(key, value)
	if err != nil {
		log.Fatal(err)
	}
	parts, err := codec.ParseKey(key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("batch %d: %s %s, and NULL is nil: %t\n", impact.Batch, impact.Op, parts[0], parts[1] == nil)
	// Output: batch 7: upsert CMD-1024, and NULL is nil: true
}

func ExampleStateReader() {
	key := []byte(`["CMD-1024"]`)
	value := []byte(`{"v":1,"stream":"s1","batch":7,"digest":"5983f39bcd104ca6","columns":["id","produit","quantite"],` +
		`"rows":[["CMD-1024","CLAVIER","1"],["CMD-1024","SOURIS","4"]]}`)

	var reader codec.StateReader // one for each partition
	for _, value := range [][]byte{value, nil} {
		switch state, err := reader.Read(key, value); {
		case err != nil:
			log.Fatal(err)
		case state == nil: // a chunk of a large object: read on
		case state.Deleted:
			fmt.Printf("%s is deleted\n", state.Key)
		default:
			fmt.Printf("%s has %s\n", state.Key, state.Rows)
		}
	}
	// Output:
	// ["CMD-1024"] has [[CMD-1024 CLAVIER 1] [CMD-1024 SOURIS 4]]
	// ["CMD-1024"] is deleted
}

// A copy equals the source at the checkpoint's snapshot when their totals agree.
func ExampleParseCheckpoint() {
	checkpoint, err := codec.ParseCheckpoint([]byte(`{"v":1,"table":"ORDERS","stream":"s1","batch":7,
		"source":{"cluster":"7301","database":"erp"},"snapshot":"2026-01-02T03:04:05Z","checked":"2026-01-02T03:04:05Z",
		"schema":{"columns":[{"name":"id","kind":"text","type":"text"}],"key":["id"]},
		"keys":{"topic_id":"k","start":[0],"end":[12]},"state":{"topic_id":"s","start":[0],"end":[9]},
		"totals":{"objects":2,"rows":3,"digest":"00000000000000ff"}}`))
	if err != nil {
		log.Fatal(err)
	}
	var held codec.Totals
	held.Add(2, 0xf0) // the number of rows and the digest of each state
	fmt.Println(held == checkpoint.Totals)
	held.Add(1, 0x0f)
	fmt.Println(held == checkpoint.Totals, checkpoint.Snapshot)
	// Output:
	// false
	// true 2026-01-02 03:04:05 +0000 UTC
}
