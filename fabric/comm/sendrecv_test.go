package comm_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestSendrecvShiftsARing(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		next, previous := (world.Rank()+1)%3, (world.Rank()+2)%3
		for _, size := range []int{0, 8, 2 * largeSize} {
			for _, shift := range []int{size, size / 2, 0} { // apart, overlapping, the same
				buf := append(noise(size, world.Rank()), make([]byte, shift)...)
				status, err := comm.Sendrecv(ctx, world, buf[:size], next, 3, buf[shift:], comm.AnySource, 3)
				require.NoError(t, err)
				require.Equal(t, comm.Status{Source: previous, Tag: 3, Bytes: size}, status)
				require.True(t, bytes.Equal(noise(size, previous), buf[shift:]))
			}
		}
	})
}

func TestSendrecvWithOneBadHalfDoesNothing(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		_, err := comm.Sendrecv(ctx, world, []int{1}, 0, 0, []int{0}, 1, 0)
		require.ErrorIs(t, err, comm.ErrInvalid)
		_, err = comm.Sendrecv(ctx, world, []int{1}, 0, -1, []int{0}, 0, 0)
		require.ErrorIs(t, err, comm.ErrInvalid)
		send := comm.Isend(world, noise(3, 0), 0, 0)
		recvNoise(t, ctx, world, 0, 0, 3, 0)
		require.NoError(t, comm.WaitAll(ctx, send))
	})
}

// Rank 1 does none or one of its halves in time, and afterwards what rank 0's
// error says is left.
func TestInterruptedSendrecv(t *testing.T) {
	type early struct{ sends, receives bool }
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{8, largeSize} {
			for _, early := range []early{{}, {sends: true}, {receives: true}} {
				buf := make([]byte, size)
				if world.Rank() == 1 {
					var send, recv *comm.Request
					if early.sends {
						send = comm.Isend(world, noise(size, 1), 0, 0)
					}
					if early.receives {
						recv = comm.Irecv(world, buf, 0, 0)
					}
					cue(t, ctx, world, 0)
					goesOn, _, err := comm.RecvValue[bool](ctx, world, 0, 1)
					require.NoError(t, err)
					if !goesOn && recv != nil {
						requirePending(t, recv)
					}
					cue(t, ctx, world, 0)
					if send == nil {
						send = comm.Isend(world, noise(size, 1), 0, 0)
					}
					if recv == nil {
						recv = comm.Irecv(world, buf, 0, 0)
					}
					require.NoError(t, comm.WaitAll(ctx, send, recv))
					require.True(t, bytes.Equal(noise(size, 0), buf))
					continue
				}
				awaitCue(t, ctx, world, 1)
				status, err := comm.Sendrecv(interruptible(ctx), world, noise(size, 0), 1, 0, buf, 1, 0)
				if err != nil || !early.sends {
					require.ErrorIs(t, err, context.Canceled)
				}
				var inFlight *comm.InFlightError
				require.NoError(t, comm.SendValue(ctx, world, err == nil || errors.As(err, &inFlight), 1, 1))
				awaitCue(t, ctx, world, 1)
				if inFlight != nil {
					status, err = inFlight.Request.Wait(ctx)
				} else if err != nil {
					status, err = comm.Sendrecv(ctx, world, noise(size, 0), 1, 0, buf, 1, 0)
				}
				require.NoError(t, err)
				require.Equal(t, comm.Status{Source: 1, Bytes: size}, status)
				require.True(t, bytes.Equal(noise(size, 1), buf))
			}
		}
	})
}

func TestCancelWhatIsLeftOfSendrecv(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		_, err := comm.Sendrecv(interruptible(ctx), world, nil, comm.ProcNull, 0, []int{0}, 0, 1)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorAs(t, err, new(*comm.InFlightError), "nothing was sent")

		taken := comm.Irecv(world, []int{0}, 0, 0)
		_, err = comm.Sendrecv(interruptible(ctx), world, []int{1}, 0, 0, []int{0}, 0, 1)
		var inFlight *comm.InFlightError
		if !errors.As(err, &inFlight) { // the fabric was slow, and withdrew the send
			require.ErrorIs(t, err, context.Canceled)
			require.True(t, taken.Cancel())
			return
		}
		require.NoError(t, comm.WaitAll(ctx, taken))
		for !inFlight.Request.Cancel() { // until the send has completed
			requirePending(t, inFlight.Request)
		}
		require.ErrorIs(t, comm.WaitAll(ctx, inFlight.Request), comm.ErrCanceled)

		send := comm.Isend(world, noise(3, 0), 0, 1)
		recvNoise(t, ctx, world, 0, 1, 3, 0)
		require.NoError(t, comm.WaitAll(ctx, send))
	})
}
