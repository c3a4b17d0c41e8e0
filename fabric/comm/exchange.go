package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
)

// Exchange sends send[i] to member i, and returns what the members have sent to the
// caller, by rank. It is for a pattern that only the senders know, as when particles
// move between ranks. It is collective, and a member with nothing to send calls it
// too. Its cost follows the number of the caller's neighbours, and the logarithm of
// the team's size.
//
// An empty slice is not sent, nor is one for [ProcNull]. The result is the caller's,
// and its slices are parts of one new array. No room for that gives [ErrExhausted].
func Exchange[T any](ctx context.Context, t *Team, send map[int][]T) (map[int][]T, error) {
	p := planCounted[T](new(plan), collective.SparseExchange)
	for rank := range send {
		if rank != ProcNull {
			p.refuse(t.core().CheckRank("destination", rank))
		}
	}
	var received map[int][]T
	if err := p.run(ctx, t, func(x *collective.Exchange) { received = collective.RunSparseExchange(x, send) }); err != nil {
		return nil, err
	}
	return received, nil
}
