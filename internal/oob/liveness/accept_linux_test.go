package liveness_test

import (
	"encoding/binary"
	"math"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

func TestAGreetingMustNameAnotherRank(t *testing.T) {
	s, heard := listen(t, 1)
	for _, rank := range []int{jobSize, math.MaxInt32, -2} {
		caller, _ := listen(t, rank)
		assert.ErrorContains(t, caller.Watch(t.Context(), 1, s.Address()), "protocol error", rank)
		caller.Close(always(liveness.Quit))
	}
	twin, _ := listen(t, 1)
	assert.ErrorContains(t, twin.Watch(t.Context(), 0, s.Address()), "protocol error")
	assert.Empty(t, s.Peers())
	assert.Empty(t, heard)
}

func TestAnUnknownWordIsAFailure(t *testing.T) {
	s, heard := listen(t, 0)
	c, err := net.Dial("unix", s.Address().Socket)
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Write(append(binary.BigEndian.AppendUint32([]byte(s.Address().Token), 1), 0x7f))
	require.NoError(t, err)
	require.Equal(t, news{1, liveness.Died}, <-heard)
	assert.ErrorContains(t, s.Cause(1), "protocol error")
}

// The two ends share this process. With no descriptor the call fails, and with one
// the accept does.
func TestABriefShortageIsWaitedOut(t *testing.T) {
	for free := range 2 {
		a, _ := listen(t, 0)
		b, heard := listen(t, 1)
		release := shortagetest.Exhaust(t, free)
		time.AfterFunc(100*time.Millisecond, release)
		assert.NoError(t, a.Watch(t.Context(), 1, b.Address()))
		assert.Empty(t, heard)
		release()
	}
}

func TestALastingShortageIsBlamed(t *testing.T) {
	t.Setenv("WEFT_CONNECT_TIMEOUT", "100ms")
	a, _ := listen(t, 0)
	b, heard := listen(t, 1)
	release := shortagetest.Exhaust(t, 0)
	require.ErrorContains(t, a.Watch(t.Context(), 1, b.Address()), "ulimit -n")
	release()

	shortagetest.Exhaust(t, 1)
	require.Error(t, a.Watch(t.Context(), 1, b.Address()))
	require.Equal(t, news{0, liveness.Died}, <-heard)
	assert.ErrorContains(t, b.Cause(0), "ulimit -n")
}
