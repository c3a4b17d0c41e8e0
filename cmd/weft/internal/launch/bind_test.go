package launch

import (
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
