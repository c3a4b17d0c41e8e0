package launch

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShareOut(t *testing.T) {
	cores := [][]int{{0, 3}, {1, 4}, {2, 5}}
	for n, want := range map[int][][]int{
		1: {{0, 3, 1, 4, 2, 5}},
		2: {{0, 3}, {1, 4, 2, 5}},
		3: cores,
		4: {{0}, {3, 1}, {4}, {2, 5}},
		6: {{0}, {3}, {1}, {4}, {2}, {5}},
		8: {{0}, {0}, {3}, {1}, {4}, {4}, {2}, {5}},
	} {
		assert.Equal(t, want, shareOut(cores, n), "%d ranks", n)
	}
}

// Four ranks on six cores of two threads have three threads each on average, but some have two.
func TestABoundRankHasNoMoreProcessorsThanThreads(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(12))
	cores := [][]int{{0, 6}, {1, 7}, {2, 8}, {3, 9}, {4, 10}, {5, 11}}
	assert.Contains(t, environ(4, nil), "GOMAXPROCS=3")
	assert.Contains(t, environ(4, shareOut(cores, 4)), "GOMAXPROCS=2")
}
