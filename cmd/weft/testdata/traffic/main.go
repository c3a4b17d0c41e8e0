// Traffic passes messages round a ring in ways that make them hard to pair. Those
// with one envelope all differ in size.
package main

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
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
