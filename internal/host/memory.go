package host

// The Go runtime ends the process when the kernel refuses it memory, and the kernel
// ends one that outgrows its cgroup. So a size that a peer or a program has chosen is
// checked first, against every limit that is known.

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
)

// ErrExhausted is package comm's error of that name, for the layers below it.
var ErrExhausted = errors.New("limit reached")

const (
	// assumedMemory stands in where the system does not say.
	assumedMemory = 1 << 40

	// maxUnchecked is the largest size that is taken with no check, and so no system call. A
	// process that has no room for that much has none for the runtime's own needs.
	maxUnchecked = 1 << 20
)

// allocating is held from a check until its allocation, so that two goroutines do not
// both count on the same room.
var allocating sync.Mutex

func exhausted(size int, limit string, value uint64) error {
	return fmt.Errorf("%w: no room for %d bytes within %s, which is %d", ErrExhausted, size, limit, value)
}

// Allocate calls allocate, which takes size bytes of Go's heap. If there is no room
// for them, it returns an [ErrExhausted] that names the limit instead.
func Allocate(size int, allocate func()) error {
	if size <= maxUnchecked {
		allocate()
		return nil
	}
	if err := CheckMemory(size); err != nil {
		return err
	}
	allocating.Lock()
	defer allocating.Unlock()
	if err := checkPrivateMapping(size); err != nil && !heapHasRoom(size) {
		return err
	}
	allocate()
	return nil
}

// heapHasRoom collects garbage, and reports whether the heap can then be expected to
// hold size bytes more without growing. The runtime does not say how its free pages
// lie, so twice the size must be free.
func heapHasRoom(size int) bool {
	runtime.GC()
	free := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(free)
	return free[0].Value.Uint64()+free[1].Value.Uint64() >= 2*uint64(size)
}

// Map calls mmap, which maps size bytes outside Go's heap, unless that would leave the
// runtime no address space. Its error is an [ErrExhausted] where a limit is the cause.
func Map(size int, mmap func() error) error {
	allocating.Lock()
	defer allocating.Unlock()
	if size > maxUnchecked {
		if err := checkAddressSpace(size); err != nil {
			return err
		}
	}
	err := mmap()
	if err == nil {
		return nil
	}
	if limit := checkPrivateMapping(size); limit != nil {
		return fmt.Errorf("%w (%w)", limit, err)
	}
	return err
}
