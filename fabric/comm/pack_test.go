package comm_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func (s selection) repeats() bool {
	return len(slices.Compact(slices.Sorted(slices.Values(s.indexes)))) < len(s.indexes)
}

// counting returns n numbers from first on.
func counting(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

func TestPackAndUnpackAgainstAModel(t *testing.T) {
	for seed := range uint64(scaled(5000)) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := drawSelection(random)
		length, fits := s.drawLength(random)
		n := len(s.indexes)
		at := random.IntN(length + 1) // the packed slice may overlap any part of the buffer, or none

		got, want := counting(0, length+n), counting(0, length+n)
		if err := comm.Pack(got[at:at+n], got[:length], s.layout); fits {
			require.NoError(t, err)
			copy(want[at:], s.indexes)
		} else {
			require.ErrorIs(t, err, comm.ErrInvalid)
		}
		require.Equal(t, want, got, "seed %d", seed)

		got, want = counting(0, length+n), counting(0, length+n)
		if err := comm.Unpack(got[:length], got[at:at+n], s.layout); fits && !s.repeats() {
			require.NoError(t, err)
			for k, i := range s.indexes {
				want[i] = at + k
			}
		} else {
			require.ErrorIs(t, err, comm.ErrInvalid)
		}
		require.Equal(t, want, got, "seed %d", seed)
	}
}

func TestPackChecksItsArguments(t *testing.T) {
	buf, column := make([]int, 16), comm.Strided(4, 1, 4)
	require.ErrorContains(t, comm.Pack(make([]int, 5), buf, column), "len(dst) is 5, and the layout selects 4 elements")
	require.ErrorIs(t, comm.Unpack(buf, make([]int, 3), column), comm.ErrInvalid)
	require.ErrorIs(t, comm.Pack(nil, buf, nil), comm.ErrInvalid)
	require.ErrorIs(t, comm.Pack(make([]string, 4), make([]string, 16), column), comm.ErrType)
	require.NoError(t, comm.Pack(make([]struct{}, 4), make([]struct{}, 16), column))
	require.NoError(t, comm.Unpack[int](nil, nil, new(comm.Layout)))

	err := comm.Pack(nil, buf, comm.Subarray([]int{4, 4}, []int{1, 2}, []int{0, 3}))
	require.ErrorContains(t, err, "in dimension 1: start 3 + length 2 exceeds size 4")
}

func TestPackAllocatesNothing(t *testing.T) {
	buf, packed, column := make([]int, 16), make([]int, 4), comm.Strided(4, 1, 4)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		if comm.Pack(packed, buf, column) != nil || comm.Unpack(buf, packed, column) != nil {
			t.Fail()
		}
	}))
}
