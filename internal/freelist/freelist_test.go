package freelist

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecordsComeBackAsTheyWere(t *testing.T) {
	var l List[int]
	x := l.Get()
	require.Zero(t, *x)
	*x = 7
	l.Put(x)
	require.Same(t, x, l.Get())
	require.Equal(t, 7, *x)
	require.NotSame(t, x, l.Get())
}

func TestKeepsABoundedNumber(t *testing.T) {
	var l List[bool]
	for range 2 * limit {
		used := true
		l.Put(&used)
	}
	kept := 0
	for *l.Get() {
		kept++
	}
	require.Equal(t, limit, kept)
}
