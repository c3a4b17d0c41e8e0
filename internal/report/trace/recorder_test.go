package trace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A list is a Sink in memory.
type list struct {
	events []Event
	ends   int
}

func (l *list) Add(events []Event) { l.events = append(l.events, events...) }
func (l *list) End()               { l.ends++ }

func TestARecorderKeepsOnlyWhatIsOpen(t *testing.T) {
	var delivered list
	r := NewRecorder(&delivered)
	r.Begin(Event{Kind: Recv, Envelope: Envelope{Any, 5, 1}})
	for range 10 * batchSize {
		r.Mark(Event{Kind: Recv, Envelope: Envelope{0, 6, 1}})
		require.LessOrEqual(t, len(r.spans), batchSize+2)
	}
	// These wait for the open one, but not without bound.
	for range 5 * maxHeld {
		r.Mark(Event{Kind: Recv, Envelope: Envelope{0, 5, 1}})
	}
	assert.Less(t, len(r.spans), 3*maxHeld)
	r.Close()
	r.Close()
	assert.Len(t, delivered.events, 1+10*batchSize+5*maxHeld)
	assert.Equal(t, 1, delivered.ends)
}

func TestALanesTimesIncreaseWhileTheClockStands(t *testing.T) {
	var delivered list
	r := NewRecorder(&delivered)
	r.clock = func() int64 { return 1e9 }
	for range 3 {
		r.Mark(Event{Kind: Team})
		r.End(r.Begin(Event{Kind: Send}))
	}
	r.Close()
	var last int64
	for _, e := range delivered.events {
		require.Zero(t, e.Lane)
		require.Less(t, last, e.Start)
		require.Less(t, e.Start, e.End)
		last = e.End
	}
}
