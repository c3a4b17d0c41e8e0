// Traffic passes messages round a ring in ways that make them hard to pair. Those
// with one envelope all differ in size. It also posts to the next rank, and uses that one's window.
package main

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		if err := errors.Join(post(ctx, world), access(ctx, world)); err != nil {
			return err
		}
		team, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		next, prev := (team.Rank()+1)%team.Size(), (team.Rank()+team.Size()-1)%team.Size()
		comm.Irecv(team, []byte{0}, prev, 0).Cancel()
		if err := comm.Barrier(ctx, team); err != nil {
			return err
		}

		// Small messages overtake large ones, and wildcards mix with exact receives.
		const large = 300 << 10
		out, in := make([]byte, large+1500), make([]byte, large+1500)
		var reqs []*comm.Request
		for i := range 1500 {
			size, source, tag := i, prev, 0
			if i%100 == 0 {
				size += large
			}
			if i%3 == 0 {
				source, tag = comm.AnySource, comm.AnyTag
			}
			reqs = append(reqs, comm.Irecv(team, in, source, tag), comm.Isend(team, out[:size], next, 0))
		}
		column := comm.Strided(1999, 1, 2)
		reqs = append(reqs, comm.Irecv(team, in, prev, 0, column), comm.Isend(team, out, next, 0, column))
		if err := comm.WaitAll(ctx, reqs...); err != nil {
			return err
		}

		claimed, discarded := comm.Isend(team, out[:2000], next, 0), comm.Isend(team, out[:2001], next, 0)
		_, _, err = comm.RecvNew[byte](ctx, team, prev, 0)
		sum := []int{1}
		return errors.Join(err, comm.Allreduce(ctx, team, sum, sum, comm.Sum), team.Destroy(ctx), comm.WaitAll(ctx, claimed, discarded))
	})
}

func post(ctx context.Context, world *comm.Team) error {
	next := (world.Rank() + 1) % world.Size()
	return errors.Join(
		world.Handle(4, func(context.Context, int, []byte) error { return nil }),
		world.Post(ctx, next, 4, make([]byte, 100<<10)), world.Post(ctx, next, 4, make([]byte, 1)),
		world.Quiesce(ctx))
}

func access(ctx context.Context, world *comm.Team) error {
	w, err := comm.NewWindow[int64](ctx, world, 4)
	if err != nil {
		return err
	}
	next := (world.Rank() + 1) % world.Size()
	_, err = comm.FetchAdd(ctx, w, next, 0, 1)
	return errors.Join(err,
		w.Lock(ctx, next), w.Put(ctx, []int64{1, 2}, next, 1), w.Unlock(ctx, next),
		comm.Accumulate(ctx, w, []int64{1}, next, 3, comm.AccumSum), w.Fence(ctx),
		w.Get(ctx, []int64{0}, next, 0), comm.WaitAll(ctx, w.Iget([]int64{0}, next, 1)), w.Free(ctx))
}
