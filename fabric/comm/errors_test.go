package comm_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A pointToPoint is one of the calls that take a team, a peer and a tag.
type pointToPoint struct {
	name, verb string
	waits      bool
	call       func(ctx context.Context, team *comm.Team, peer, tag int) error
}

func secondResult[T any](_ T, err error) error        { return err }
func thirdResult[T, U any](_ T, _ U, err error) error { return err }

var pointToPoints = []pointToPoint{
	{"Send", "send", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return comm.Send(ctx, team, []int{1}, peer, tag)
	}},
	{"Buffered", "send", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return comm.Send(ctx, team, []int{1}, peer, tag, comm.Buffered)
	}},
	{"SendValue", "send", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return comm.SendValue(ctx, team, "x", peer, tag)
	}},
	{"Sendrecv's send", "send", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return secondResult(comm.Sendrecv(ctx, team, []int{1}, peer, tag, []int{0}, 0, 0))
	}},
	{"Isend", "send", false, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return comm.WaitAll(ctx, comm.Isend(team, []int{1}, peer, tag))
	}},
	{"SendInit", "send", false, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		p := comm.SendInit(team, []int{1}, peer, tag)
		return cmp.Or(p.Start(), comm.FinishAll(ctx, p))
	}},
	{"Recv", "recv", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return secondResult(comm.Recv(ctx, team, []int{0}, peer, tag))
	}},
	{"RecvNew", "recv", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return thirdResult(comm.RecvNew[int](ctx, team, peer, tag))
	}},
	{"RecvValue", "recv", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return thirdResult(comm.RecvValue[int](ctx, team, peer, tag))
	}},
	{"Irecv", "recv", false, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return comm.WaitAll(ctx, comm.Irecv(team, []int{0}, peer, tag))
	}},
	{"RecvInit", "recv", false, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		p := comm.RecvInit(team, []int{0}, peer, tag)
		return cmp.Or(p.Start(), comm.FinishAll(ctx, p))
	}},
	{"Probe", "probe", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return secondResult(comm.Probe(ctx, team, peer, tag))
	}},
	{"Mprobe", "probe", true, func(ctx context.Context, team *comm.Team, peer, tag int) error {
		return secondResult(comm.Mprobe(ctx, team, peer, tag))
	}},
	{"Iprobe", "probe", false, func(_ context.Context, team *comm.Team, peer, tag int) error {
		return thirdResult(comm.Iprobe(team, peer, tag))
	}},
	{"Improbe", "probe", false, func(_ context.Context, team *comm.Team, peer, tag int) error {
		return secondResult(comm.Improbe(team, peer, tag))
	}},
}

func TestBadEnvelopesAreNamed(t *testing.T) {
	runLocal(t, fabrics()[0], 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		dup, err := world.Dup(ctx)
		require.NoError(t, err)
		for _, p := range pointToPoints {
			bad := [][2]int{{2, 5}, {-3, 5}, {math.MaxInt, 5}, {math.MinInt, 5}, {1, -2}, {1, comm.MaxTag + 1}, {1, math.MinInt}}
			direction := "from"
			if p.verb == "send" {
				bad, direction = append(bad, [2]int{comm.AnySource, 5}, [2]int{1, comm.AnyTag}), "to"
			}
			for _, team := range []*comm.Team{world, dup, nil, new(comm.Team)} {
				for _, b := range bad {
					err := p.call(ctx, team, b[0], b[1])
					require.ErrorIs(t, err, comm.ErrInvalid, p.name)
					require.ErrorContains(t, err, fmt.Sprintf("%s on %v %s rank %d, tag %d: ", p.verb, team, direction, b[0], b[1]))
				}
			}
			require.ErrorIs(t, p.call(ctx, nil, comm.ProcNull, 0), comm.ErrInvalid, p.name)
		}
	})
}

func TestEndedContextStartsNothing(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		waiting := comm.Isend(world, noise(8, 0), 0, 0)
		require.NoError(t, secondResult(comm.Probe(ctx, world, 0, 0)))
		for _, p := range pointToPoints {
			if p.waits {
				err := p.call(endedContext(ctx), world, 0, 0)
				require.ErrorIs(t, err, context.Canceled, p.name)
				require.NotErrorAs(t, err, new(*comm.InFlightError), p.name)
				require.ErrorIs(t, p.call(nil, world, 0, 0), comm.ErrInvalid, p.name)
			}
		}
		next := comm.Isend(world, noise(8, 1), 0, 0)
		recvNoise(t, ctx, world, 0, 0, 8, 0)
		recvNoise(t, ctx, world, 0, 0, 8, 1)
		require.NoError(t, comm.WaitAll(ctx, waiting, next))
	})
}

func TestNilHandles(t *testing.T) {
	ctx := t.Context()
	var (
		r *comm.Request
		m *comm.Message
		p *comm.Persistent
		j *comm.Job
	)
	for i, err := range []error{
		secondResult(r.Wait(ctx)), thirdResult(r.Test()),
		secondResult(comm.Mrecv(ctx, m, []int{0})), secondResult(comm.Mrecv(ctx, new(comm.Message), []int{0})),
		comm.WaitAll(ctx, comm.Imrecv(m, []int{0})), m.Discard(),
		p.Start(), new(comm.Persistent).Start(), secondResult(p.Wait(ctx)), thirdResult(p.Test()),
		j.Close(ctx), new(comm.Job).Close(ctx),
	} {
		assert.ErrorIs(t, err, comm.ErrInvalid, "call %d", i)
	}
	assert.False(t, r.Cancel() || p.Cancel())
	assert.Zero(t, m.Status())
	<-r.Done()
}
