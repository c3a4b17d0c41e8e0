package comm_test

// Handles that the package did not hand out: copies, and nil and zero values.

import (
	"context"
	"os/exec"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/proctest"
)

// copyOf copies a value where go vet cannot see it.
func copyOf[T any](p *T) *T {
	c := new(T)
	reflect.ValueOf(c).Elem().Set(reflect.ValueOf(p).Elem())
	return c
}

func TestACopiedRequestTouchesNoOther(t *testing.T) {
	for _, opts := range [][]comm.Opt{nil, {comm.Strided(1, 1, 1)}} {
		inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
			original := comm.Irecv(world, []int{0}, 0, 1, opts...)
			copied := copyOf(original)
			require.NoError(t, comm.Send(ctx, world, []int{1}, 0, 1))
			require.NoError(t, comm.WaitAll(ctx, original))

			var others []*comm.Request
			for range 4 {
				others = append(others, comm.Irecv(world, []int{0}, 0, 2, opts...))
			}
			require.False(t, copied.Cancel())
			<-copied.Done()
			_, done, err := copied.Test()
			require.True(t, done)
			for _, err := range []error{err, errorOf(copied.Wait(ctx)), comm.WaitAll(ctx, original, copied), thirdResult(comm.WaitAny(ctx, copied))} {
				if !fastpath.On { // the operation has kept the result, for the copy too
					require.NoError(t, err)
					continue
				}
				require.ErrorIs(t, err, comm.ErrInvalid)
				require.ErrorContains(t, err, "copy")
			}
			for _, r := range others {
				requirePending(t, r)
				require.True(t, r.Cancel())
			}
		})
	}
}

func TestACopiedPersistentTouchesNoOther(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// A long message's result stays in its operation until the next Start.
		original := comm.RecvInit(world, make([]byte, largeSize), 0, 1)
		require.NoError(t, original.Start())
		require.NoError(t, comm.Send(ctx, world, make([]byte, largeSize), 0, 1))
		require.NoError(t, comm.FinishAll(ctx, original))

		copied := copyOf(original)
		require.NoError(t, original.Start())
		other := comm.Irecv(world, []int{0}, comm.AnySource, 2)
		require.False(t, copied.Cancel())
		require.True(t, original.Cancel())
		requirePending(t, other)
		require.True(t, other.Cancel())
	})
}

func TestVetObjectsToCopiedHandles(t *testing.T) {
	out, err := exec.Command(proctest.Need(t, "go"), "vet", "./testdata/copies").CombinedOutput()
	require.Error(t, err)
	for _, name := range []string{"Request", "Persistent", "Message", "Team", "Job", "Window"} {
		assert.Regexp(t, `passes lock by value: \S*comm\.`+name+`\b`, string(out))
	}
}

func TestNoMethodOfANilOrZeroValuePanics(t *testing.T) {
	for _, zero := range []any{
		new(comm.Job), new(comm.Team), new(comm.Request), new(comm.Persistent), new(comm.Message),
		new(comm.Window[int]), new(comm.Grid), new(comm.Layout),
	} {
		for _, receiver := range []reflect.Value{reflect.ValueOf(zero), reflect.Zero(reflect.TypeOf(zero))} {
			for i := range receiver.NumMethod() {
				method, name := receiver.Method(i), receiver.Type().Method(i).Name
				if name == "Abort" { // which exits
					continue
				}
				var args []reflect.Value
				for i := range method.Type().NumIn() {
					switch in := method.Type().In(i); {
					case in == reflect.TypeFor[context.Context]():
						args = append(args, reflect.ValueOf(t.Context()))
					case !method.Type().IsVariadic() || i < method.Type().NumIn()-1:
						args = append(args, reflect.Zero(in))
					}
				}
				assert.NotPanics(t, func() { method.Call(args) }, "%T.%s, nil: %v", zero, name, receiver.IsNil())
			}
		}
	}
}

func TestEveryCallRefusesAZeroHandle(t *testing.T) {
	for name, call := range allCalls() {
		err := call(pair{ctx: t.Context(), team: new(comm.Team), window: new(comm.Window[int64]), length: 1})
		if name != "Local" { // which has no error of its own
			assert.ErrorIs(t, err, comm.ErrInvalid, name)
		}
	}
}

func TestAbortOfAZeroJobExits(t *testing.T) {
	if proctest.IsRank() {
		new(comm.Job).Abort(7)
	}
	r := proctest.Try(t, 1, proctest.Options{})
	require.Equal(t, 7, r.Status, r)
}
