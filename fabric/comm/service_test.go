package comm

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

var errEnough = errors.New("the test is over")

// afterNotice has rank 0 send rank 1 any bytes as a notice, with a message in the
// place of a payload. Rank 1 has a handler, and windows 1 to 3 of different
// elements. Once the notice is served, it calls then.
func afterNotice(t *testing.T, kind noticeKind, wire []byte, then func(context.Context, *Team) error) {
	err := Local(t.Context(), 2, func(ctx context.Context, world *Team) error {
		_, words := NewWindow[uint64](ctx, world, 1024)
		_, triples := NewWindow[[3]uint32](ctx, world, 16)
		_, empties := NewWindow[struct{}](ctx, world, 16)
		handler := world.Handle(0, func(context.Context, int, []byte) error { return nil })
		if err := errors.Join(words, triples, empties, handler); err != nil {
			return err
		}
		if world.Rank() == 0 {
			if _, err := Recv[byte](ctx, world, nil, 1, 0); err != nil {
				return err
			}
			j := world.job
			j.driver.Lock()
			j.sendOwned(noticeTo(1, kind), bufpool.Copy(wire), fabric.Sync)
			j.sendOwned(fabric.Envelope{Peer: 1, Channel: channelPayload}, bufpool.Copy(make([]byte, 4096)), 0)
			j.driver.Unlock()
			return Send[byte](ctx, world, nil, 1, 0)
		}
		if _, err := Sendrecv[byte](ctx, world, nil, 0, 0, nil, 0, 0); err != nil {
			return err
		}
		return errors.Join(then(ctx, world), errEnough) // a forged post would keep Close counting
	}, WithLogger(slog.New(slog.DiscardHandler)))
	require.EqualError(t, err, "rank 1: "+errEnough.Error())
}

// Whatever a notice says, its receiver lives, and messages still arrive.
func FuzzNotice(f *testing.F) {
	const world, huge = 1, math.MaxUint64
	add := func(kind noticeKind, n notice, payload int) {
		f.Add(uint8(kind), n.encode(make([]byte, payload)).Bytes)
	}
	for kind := range noticeAccess + 2 {
		f.Add(uint8(kind), []byte{1})
		add(kind, notice{world, 0, 0, 8}, 8)
		add(kind, notice{world, 0, huge, huge}, 0)
		add(kind, notice{huge, huge, 1, 1}, maxInline+1)
	}
	add(noticePost, notice{world, 0, 0, huge}, 0)
	add(noticePost, notice{world, 0, 0, 1 << 60}, 0)
	for window := range uint64(5) {
		for action := range uint64(accessFlush) + 2 {
			add(noticeAccess, notice{window, action, 3, 5}, 5)
			add(noticeAccess, notice{window, action, 8, 4096}, 0)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, wire []byte) {
		if n, _, _ := decodeNotice(wire); noticeKind(kind) == noticePost && n.b > 1<<24 && n.b < 1<<48 {
			t.Skip("a post of that size may be real, and takes its memory")
		}
		afterNotice(t, noticeKind(kind), wire, func(context.Context, *Team) error { return nil })
	})
}

func TestPostLargerThanTheHostIsRefused(t *testing.T) {
	afterNotice(t, noticePost, notice{1, 0, 0, 1 << 60}.encode(nil).Bytes, func(ctx context.Context, world *Team) error {
		d := world.job.driver
		d.Lock()
		defer d.Unlock()
		if err := d.Wait(ctx, &d.Activity, func() bool { return world.posts.handled > 0 }, nil); err != nil {
			return err
		}
		if !errors.Is(world.posts.err, ErrExhausted) {
			return errors.Join(errors.New("Quiesce would not return ErrExhausted"), world.posts.err)
		}
		return nil
	})
}

// A rank leaves between a post's notice and its payload, with a later post sent.
func TestNoPostRunsAfterALostOne(t *testing.T) {
	require.NoError(t, Local(t.Context(), 2, func(ctx context.Context, world *Team) error {
		j := world.job
		if err := errors.Join(world.Handle(0, func(context.Context, int, []byte) error { return errEnough }), Barrier(ctx, world)); err != nil {
			return err
		}
		if world.Rank() == 0 {
			j.driver.Lock()
			j.notify(1, noticePost, world.about(1, 0, maxInline+1), nil, 0)
			j.driver.Unlock()
			err := errors.Join(world.Post(ctx, 1, 0, nil), Send[byte](ctx, world, nil, 1, 0, Sync))
			ended, end := context.WithCancel(ctx)
			end()
			_ = j.Close(ended) // to rank 1, it has died
			return err
		}
		if _, err := Recv[byte](ctx, world, nil, 0, 0); err != nil {
			return err
		}
		j.driver.Lock()
		defer j.driver.Unlock()
		err := j.driver.Wait(ctx, &j.driver.Activity, func() bool { return world.posts.handled == 2 }, nil)
		return errors.Join(err, world.posts.err)
	}))
}

// Rank 1 acts as if its Dup had failed at the last moment, when rank 0 had the team.
func TestTeamThatAMemberLacksIsBroken(t *testing.T) {
	require.NoError(t, Local(t.Context(), 2, func(ctx context.Context, world *Team) error {
		child, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if world.Rank() == 1 {
			if _, err := Recv[byte](ctx, world, nil, 0, 0); err != nil {
				return err
			}
			world.job.driver.Lock()
			child.remove(fateRetired)
			world.breakBy(0, kindDup, errEnough)
			world.job.driver.Unlock()
			return nil
		}
		if err := Send[byte](ctx, world, nil, 1, 0); err != nil {
			return err
		}
		assert.ErrorIs(t, Barrier(ctx, child), ErrTeamBroken)
		assert.ErrorIs(t, child.Destroy(ctx), ErrTeamBroken)
		return nil
	}))
}
