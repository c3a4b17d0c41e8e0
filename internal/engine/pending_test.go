package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric"
)

func TestPendingQueueAgreesWithSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q pendingQueue
		var want []*outbound
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 99), 20, 100).Draw(t, "actions") {
			switch {
			case action < 55 || len(want) == 0:
				want = append(want, &outbound{op: new(fabric.Op)})
				q.Push(want[len(want)-1])
			case action < 60:
				require.Same(t, want[0], q.Pop())
				want = want[1:]
			default:
				i := action % len(want)
				require.Same(t, want[i], q.Remove(want[i].op))
				require.Nil(t, q.Remove(want[i].op))
				want = slices.Delete(want, i, i+1)
				require.LessOrEqual(t, q.places.Len(), 2*len(want), "holes pile up")
			}
			require.Equal(t, len(want), q.Len())
		}
		for _, s := range want {
			require.Same(t, s, q.Pop())
		}
	})
}
