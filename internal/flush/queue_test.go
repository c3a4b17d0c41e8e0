package flush

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The model is a list of the pending operations and queued flushes, in the order in which
// they were started. A flush is ready when it is at the front.
func TestQueueAgreesWithAList(t *testing.T) {
	type entry struct {
		flush int // zero for an operation
		group Group
	}
	isOperation := func(e entry) bool { return e.flush == 0 }

	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		q := Queue[int]{oldest: math.MaxUint64 - 10} // so that the groups' numbers wrap
		var model []entry
		for step := 1; step <= 500; step++ {
			switch choice := random.IntN(100); {
			case choice < 25:
				model = append(model, entry{group: q.Join()})
			case choice < 40:
				q.Push(step)
				model = append(model, entry{flush: step})
			case choice < 41:
				q.LeaveAll()
				model = slices.DeleteFunc(model, isOperation)
			case len(model) == 0:
			case choice < 80:
				if i := random.IntN(len(model)); isOperation(model[i]) {
					q.Leave(model[i].group)
					model = slices.Delete(model, i, i+1)
				}
			case q.Ready():
				require.Equal(t, model[0].flush, q.Pop(), "seed %d, step %d", seed, step)
				model = model[1:]
			}
			require.Equal(t, len(model) == 0, q.Idle(), "seed %d, step %d", seed, step)
			require.Equal(t, len(model) > 0 && !isOperation(model[0]), q.Ready(), "seed %d, step %d", seed, step)
		}
	}
}
