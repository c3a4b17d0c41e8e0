package trace

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARecorderKeepsOnlyWhatIsOpen(t *testing.T) {
	delivered := 0
	r := NewRecorder(func(events []Event) { delivered += len(events) })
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
	assert.Equal(t, 1+10*batchSize+5*maxHeld, delivered)
}

func TestAWriterKeepsOnlyWhatIsInFlight(t *testing.T) {
	w := NewWriter(io.Discard, 2)
	for tag := range 100 {
		w.Add(tag%2, []Event{{Kind: Kind(tag % 2), Envelope: Envelope{1 - tag%2, tag / 2, 1}}})
	}
	assert.Equal(t, 50, w.arrows)
	assert.Empty(t, w.routes)

	for range maxUnpaired + 1 {
		w.pairLocked(route{}, Send, point{})
	}
	warning, err := w.Close()
	require.NoError(t, err)
	assert.Contains(t, warning, "no arrows after the first 50")
}

func TestAWriterReportsAFullDisk(t *testing.T) {
	full := errors.New("no space")
	reader, writer := io.Pipe()
	reader.CloseWithError(full)
	_, err := NewWriter(writer, 1).Close()
	assert.ErrorIs(t, err, full)
}
