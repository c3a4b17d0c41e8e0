package tcpstore

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// script plays a rank 0 that answers each request with the next of replies.
func (m *meeting) script(replies ...message) {
	var playing sync.WaitGroup
	m.t.Cleanup(playing.Wait)
	playing.Go(func() {
		nc, err := m.listener.Accept()
		if !assert.NoError(m.t, err) {
			return
		}
		defer nc.Close()
		assert.NoError(m.t, answer(nc, []byte(secret)))
		for _, reply := range replies {
			_, err := read(nc)
			assert.NoError(m.t, err)
			assert.NoError(m.t, write(nc, reply))
		}
	})
}

func TestALocalSizeMustFitTheJob(t *testing.T) {
	for _, localSize := range []int32{-1, 0, 3} {
		m := newMeeting(t, 2)
		m.script(message{kind: kindStart, number: localSize, body: make([]byte, nonceSize)})
		_, err := Join(t.Context(), m.config(1))
		assert.ErrorContains(t, err, "protocol error", localSize)
	}
}

func TestARankThatLeavesMustBeInTheJob(t *testing.T) {
	for _, rank := range []int{-1, 2} {
		m := newMeeting(t, 2)
		m.script(message{kind: kindStart, number: 1, body: make([]byte, nonceSize)}, message{kind: kindLeft, number: 1, rank: rank})
		c, err := Join(t.Context(), m.config(1))
		require.NoError(t, err)
		assert.ErrorContains(t, c.Barrier(t.Context()), "protocol error", rank)
		<-c.over
	}
}
