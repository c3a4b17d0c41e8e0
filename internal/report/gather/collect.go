package gather

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// After relayTime with no new answer, the ranks that have given none are asked directly.
// After a further answerTime with none, they are given up.
const (
	relayTime  = time.Second
	answerTime = 1500 * time.Millisecond
)

// Silent is what a report says of a rank that has been given up.
const Silent = "does not answer: it may be stopped"

// An Answer is what one rank is doing.
type Answer struct {
	Rank  int
	State *waits.Rank
}

// Collect follows a question to a tree of ranks. It puts the answers of the awaited ranks into
// their places in ranks, and empties awaited as they come. A rank that is stopped or dead
// relays nothing, so Collect may call askDirectly, once, for each rank that is still awaited.
func Collect(ctx context.Context, ranks []waits.Rank, awaited map[int]bool, answers <-chan Answer, askDirectly func(rank int)) {
	receive := func(patience time.Duration) {
		for len(awaited) > 0 {
			select {
			case a := <-answers:
				if awaited[a.Rank] {
					ranks[a.Rank] = *a.State
					delete(awaited, a.Rank)
				}
			case <-time.After(patience):
				return
			case <-ctx.Done():
				return
			}
		}
	}
	receive(relayTime)
	if ctx.Err() != nil {
		return
	}
	for _, rank := range slices.Sorted(maps.Keys(awaited)) {
		askDirectly(rank)
	}
	receive(answerTime)
}
