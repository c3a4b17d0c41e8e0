package tcpstore

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

func TestRankZeroWaitsForADescriptor(t *testing.T) {
	cfg := newTestJob(t, 1).config(0)
	cfg.Addr = "127.0.0.1:0"
	time.AfterFunc(100*time.Millisecond, shortagetest.Exhaust(t, 0))
	c, err := Join(t.Context(), cfg)
	require.NoError(t, err)
	assert.NoError(t, c.Close(t.Context()))
}

func TestALastingShortageIsBlamed(t *testing.T) {
	m := newTestJob(t, 2)
	waiting, err := net.Dial("tcp", m.listener.Addr().String())
	require.NoError(t, err)
	defer waiting.Close()
	shortagetest.Exhaust(t, 0)

	cfg := m.config(1)
	cfg.Timeout = 100 * time.Millisecond
	_, err = Join(t.Context(), cfg)
	assert.ErrorContains(t, err, "ulimit -n")

	s := m.openServer()
	require.Eventually(t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.hints) > 0
	}, time.Minute, time.Millisecond)
	s.timeOut()
	assert.ErrorContains(t, s.wait(t.Context()), "ulimit -n")
}
