package trace

import (
	"container/heap"
	"errors"
	"iter"
)

// A cursor is the next event of a track.
type cursor struct {
	track int
	event Event
	end   int64 // the event's, on the root clock
	next  func() (Event, bool)
}

// cursors is a heap, with the earliest on top.
type cursors []*cursor

func (cs cursors) Len() int           { return len(cs) }
func (cs cursors) Less(i, j int) bool { return cs[i].end < cs[j].end }
func (cs cursors) Swap(i, j int)      { cs[i], cs[j] = cs[j], cs[i] }
func (cs *cursors) Push(c any)        { *cs = append(*cs, c.(*cursor)) }

func (cs *cursors) Pop() any {
	last := (*cs)[len(*cs)-1]
	*cs = (*cs)[:len(*cs)-1]
	return last
}

// interleave visits every event, those of each track in their order. It keeps the tracks
// abreast in time, so that one end of an arrow soon follows the other. The offsets must be known.
func interleave(tracks []*track, visit func(track int, e *Event)) error {
	errs := make([]error, len(tracks))
	var waiting cursors
	advance := func(c *cursor) {
		if e, ok := c.next(); ok {
			c.event, c.end = e, tracks[c.track].offsets.apply(e.End)
			heap.Push(&waiting, c)
		}
	}
	for i, t := range tracks {
		next, _ := iter.Pull(func(yield func(Event) bool) { // it is read to its end, and so needs no stop
			errs[i] = t.scan(func(l *line) {
				if e, ok := l.event(); ok {
					yield(e)
				}
			})
		})
		advance(&cursor{track: i, next: next})
	}
	for len(waiting) > 0 {
		c := heap.Pop(&waiting).(*cursor)
		visit(c.track, &c.event)
		advance(c)
	}
	return errors.Join(errs...)
}
