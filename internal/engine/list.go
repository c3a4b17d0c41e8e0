package engine

import (
	"iter"

	"github.com/weft-hpc/weft/fabric"
)

// Unmatched implements [fabric.Lister].
func (e *Engine) Unmatched(channel uint8) iter.Seq[fabric.Message] {
	return func(yield func(fabric.Message) bool) {
		for _, s := range e.unmatched[channel].lists[exact].slots {
			for m := s.head; m != nil; m = m.next {
				if !yield(fabric.Message{Envelope: m.key.envelope(), Size: m.size}) {
					return
				}
			}
		}
	}
}
