//go:build linux && !amd64

package shm

func prefetchForWrite(*[prefetchLines * lineSize]byte) {}

// publish stores a record's stamp, after the stores before it and before the
// loads after it.
func (r *ring) publish(rec *record, stamp uint64) {
	rec.stamp.Store(stamp)
	r.fence.Store(0)
}
