package collective

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

func keepLower[T any](_, _ []T) {}

func TestAnOpsCodeIsTheAddressThatReflectGives(t *testing.T) {
	calls := 0
	for _, op := range []Op[int]{keepLower[int], func(_, _ []int) { calls++ }} {
		require.Equal(t, reflect.ValueOf(op).Pointer(), op.code())
	}
}

func TestOpsThatShareTheirCodeHaveDifferentKeysOnDifferentTypes(t *testing.T) {
	op := Op[int](keepLower[int])
	key := op.key()
	require.True(t, op.hasKey(&key))
	require.False(t, Op[int](func(_, _ []int) {}).hasKey(&key))

	key.typed = Op[uint](nil)
	require.False(t, op.hasKey(&key))
}
