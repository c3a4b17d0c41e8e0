// Package watch holds what a rank tells "weft run" about itself: what it and the other
// ranks are doing, and its trace events.
package watch

import (
	"bytes"
	"encoding/gob"

	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// News is one thing that a rank tells. It travels as gob, so a launcher and a
// program of different releases understand the fields that they share.
type News struct {
	Answer  *waits.Rank    // to a question about this rank alone
	Relayed *gather.Answer // one of those to a question about all ranks
	Events  []trace.Event
}

// Encode returns the bytes for [Decode].
func (n *News) Encode() []byte {
	var buf bytes.Buffer
	_ = gob.NewEncoder(&buf).Encode(n) // it takes every value of this type
	return buf.Bytes()
}

// Decode is the inverse of [News.Encode].
func Decode(data []byte) (n News, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&n)
	return n, err
}
