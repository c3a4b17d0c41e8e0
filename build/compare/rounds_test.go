package main

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A recorder logs its turns, and gives each row the number of turns so far.
type recorder struct {
	id    string
	turns *[]string
}

func (recorder) runs(row) bool { return true }

func (c recorder) measure(_ context.Context, rows []row, _ time.Duration) (samples []sample, _ error) {
	*c.turns = append(*c.turns, c.id+" "+rows[0].fabric)
	for range rows {
		samples = append(samples, sample{value: float64(len(*c.turns))})
	}
	return samples, nil
}

func TestRoundsInterleaveAndAlternate(t *testing.T) {
	var turns []string
	rows := []row{sweep("shm")[0], sweep("tcp")[0], sweep("shm")[1]}
	all := []contestant{{"A", []setup{recorder{"a", &turns}}}, {"B", []setup{recorder{"b", &turns}}}}
	res, err := runRounds(t.Context(), all, rows, options{rounds: 2}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []string{"a shm", "b shm", "a tcp", "b tcp", "b shm", "a shm", "b tcp", "a tcp"}, turns)
	both := func(first, second float64) []series { return []series{{{value: first}, {round: 1, value: second}}} }
	assert.Equal(t, [][]series{both(3, 8), both(4, 7)}, res.samples[rows[1]])
	assert.Equal(t, [][]series{both(1, 6), both(2, 5)}, res.samples[rows[2]])
}
