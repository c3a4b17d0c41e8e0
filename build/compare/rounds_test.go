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

func (c recorder) name() string { return c.id }

func (c recorder) measure(_ context.Context, rows []row, _ time.Duration) (figures []float64, _ error) {
	*c.turns = append(*c.turns, c.id+" "+rows[0].fabric)
	for range rows {
		figures = append(figures, float64(len(*c.turns)))
	}
	return figures, nil
}

func TestRoundsInterleaveAndAlternate(t *testing.T) {
	var turns []string
	rows := []row{sweep("shm")[0], sweep("tcp")[0], sweep("shm")[1]}
	all := []contestant{recorder{"a", &turns}, recorder{"b", &turns}}
	res, err := runRounds(t.Context(), all, rows, options{rounds: 2}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []string{"a shm", "b shm", "a tcp", "b tcp", "b shm", "a shm", "b tcp", "a tcp"}, turns)
	assert.Equal(t, [][]float64{{3, 8}, {4, 7}}, res.samples[rows[1]])
	assert.Equal(t, [][]float64{{1, 6}, {2, 5}}, res.samples[rows[2]])
}
