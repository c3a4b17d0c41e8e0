package bench

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestTheLineIsTimedAroundEachFigure(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	found, err := Find("latency:8,barrier")
	require.NoError(t, err)
	figures := figuresOf(t, 3, Plan{Benchmarks: found, Time: time.Nanosecond, CacheLine: true})
	require.Len(t, figures, 2)
	for _, f := range figures {
		assert.Positive(t, f.LineBefore)
		assert.Positive(t, f.LineAfter)
		assert.Positive(t, f.Loop)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAConfinedThreadGetsItsCoresBack(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cores := func() (set unix.CPUSet) {
		require.NoError(t, unix.SchedGetaffinity(0, &set))
		return set
	}
	before, core := cores(), currentCore()
	release, err := confine(func(c int) bool { return c == core })
	require.NoError(t, err)
	during := cores()
	assert.Equal(t, 1, during.Count())
	require.NoError(t, release())
	assert.Equal(t, before, cores())
}
