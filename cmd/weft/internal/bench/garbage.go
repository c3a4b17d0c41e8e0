package bench

import (
	"runtime"
	"runtime/metrics"
)

// minGarbage is a quarter of the least heap at which Go collects by itself.
const minGarbage = 1 << 20

// collectGarbage keeps a figure from paying for the garbage of those before it. It leaves a little alone,
// because a collection has its own cost: the runtime's threads wake often for the next 20 ms or so.
func (r *rank) collectGarbage() {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	if total := allocated[0].Value.Uint64(); total-r.collected >= minGarbage {
		runtime.GC()
		r.collected = total
	}
}
