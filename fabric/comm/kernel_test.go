package comm_test

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// Weft runs a kernel in place of a built-in Op, but never in place of a function that calls one.
func TestBuiltInOpsGiveTheBitsOfAFunctionThatCallsThem(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{2, 3, 5} {
			team := firstRanks(t, ctx, world, size)
			if team == nil {
				continue
			}
			for _, length := range []int{48, 136, 1000, 9000, 70_000} {
				compareWithCalls(t, ctx, team, length, comm.Sum[float64], comm.Prod, comm.Min, comm.Max)
				compareWithCalls(t, ctx, team, length, comm.Sum[int64], comm.Prod, comm.And, comm.Or, comm.Xor)
				compareWithCalls(t, ctx, team, length, comm.Max[uint32])
				compareWithCalls(t, ctx, team, length, comm.Max[int32])
				compareWithCalls(t, ctx, team, length, comm.Sum[float32])
			}
		}
	})
}

// compareWithCalls reduces random bytes. Many of the floats among them are NaNs, of which the result
// shows which operand was on the left.
func compareWithCalls[T comm.Number](t testing.TB, ctx context.Context, team *comm.Team, length int, ops ...comm.Op[T]) {
	t.Helper()
	block := length / datatype.Size[T]() / team.Size()
	src := make([]T, block*team.Size())
	raw := datatype.Bytes(src)
	_, _ = rand.NewChaCha8([32]byte{byte(team.Rank())}).Read(raw)
	for i := 6; i+1 < len(raw); i += 24 {
		raw[i] |= 0xf8
		raw[i+1] |= 0x7f
	}
	reductions := map[string]func(dst, src []T, op comm.Op[T]) error{
		"reduce to 0":    func(dst, src []T, op comm.Op[T]) error { return comm.Reduce(ctx, team, dst, src, op, 0) },
		"reduce to 1":    func(dst, src []T, op comm.Op[T]) error { return comm.Reduce(ctx, team, dst, src, op, 1) },
		"allreduce":      func(dst, src []T, op comm.Op[T]) error { return comm.Allreduce(ctx, team, dst, src, op) },
		"reduce-scatter": func(dst, src []T, op comm.Op[T]) error { return comm.ReduceScatter(ctx, team, dst[:block], src, op) },
		"exscan":         func(dst, src []T, op comm.Op[T]) error { return comm.Exscan(ctx, team, dst, src, op) },
		"iallreduce": func(dst, src []T, op comm.Op[T]) error {
			_, err := comm.Iallreduce(team, dst, src, op).Wait(ctx)
			return err
		},
	}
	for i, op := range ops {
		for _, name := range slices.Sorted(maps.Keys(reductions)) {
			want, got, inPlace := slices.Clone(src), slices.Clone(src), slices.Clone(src)
			require.NoError(t, reductions[name](want, src, func(acc, in []T) { op(acc, in) }))
			require.NoError(t, reductions[name](got, src, op))
			require.NoError(t, reductions[name](inPlace, inPlace, op))
			for _, result := range [][]T{got, inPlace} {
				require.True(t, bytes.Equal(datatype.Bytes(want), datatype.Bytes(result)), "%s of %d %T among %d, Op %d", name, len(src), src, team.Size(), i)
			}
		}
	}
}
