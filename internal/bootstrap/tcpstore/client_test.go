package tcpstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/oob"
)

// script plays a rank 0 that answers each request with the next of replies.
func (m *testJob) script(replies ...message) {
	s := &oob.Server{Config: m.config(0).oob()}
	m.t.Cleanup(s.Close)
	s.Serve(m.listener, func(r *oob.Request) {
		nc := r.Conn
		defer nc.Close()
		assert.NoError(m.t, r.Reply(0))
		for _, reply := range replies {
			_, err := read(nc)
			assert.NoError(m.t, err)
			assert.NoError(m.t, write(nc, reply))
		}
	})
}

func TestALocalSizeMustFitTheJob(t *testing.T) {
	for _, localSize := range []int32{-1, 0, 3} {
		m := newTestJob(t, 2)
		m.script(message{kind: kindStart, number: localSize, body: make([]byte, nonceSize)})
		_, err := Join(t.Context(), m.config(1))
		assert.ErrorContains(t, err, "protocol error", localSize)
	}
}

func TestARankThatLeavesMustBeInTheJob(t *testing.T) {
	for _, rank := range []int{-1, 2} {
		m := newTestJob(t, 2)
		m.script(message{kind: kindStart, number: 1, body: make([]byte, nonceSize)}, message{kind: kindLeft, number: 1, rank: rank})
		c, err := Join(t.Context(), m.config(1))
		require.NoError(t, err)
		assert.ErrorContains(t, c.Barrier(t.Context()), "protocol error", rank)
		<-c.done
	}
}
