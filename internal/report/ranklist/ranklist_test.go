package ranklist

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestList(t *testing.T) {
	l := Of([]int{0, 1, 2, 2, 3, 5, 6, 9})
	assert.Equal(t, "rank 0 to rank 3, rank 5, rank 6 and rank 9", l.String())
	assert.Equal(t, "rank 4, rank 7, rank 8 and rank 10 to rank 999", l.Complement(1000).String())
	assert.Equal(t, "rank 0", Of(nil).Complement(1).String())
	assert.Equal(t, "rank 0, rank 2, rank 4, rank 6, rank 8, rank 10 and 3 more", Of([]int{0, 2, 4, 6, 8, 10, 12, 14, 15}).String())
}
