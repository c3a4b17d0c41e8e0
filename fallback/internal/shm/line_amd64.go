//go:build linux

package shm

import "unsafe"

// prefetchForWrite starts to take cache lines away from the receiver.
//
//go:noescape
func prefetchForWrite(lines *[prefetchLines * lineSize]byte)

// publish stores a record's stamp, after the stores before it and before the
// loads after it.
//
// An atomic store here is an exchange, which starts only when the record's other
// stores have finished. By then the polling receiver has taken the line back,
// and it crosses twice more. A plain store goes with the others, and is sound
// because amd64 and the compiler both keep stores in order.
func (r *ring) publish(rec *record, stamp uint64) {
	*(*uint64)(unsafe.Pointer(&rec.stamp)) = stamp
	r.fence.Store(0)
}
