//go:build linux && !amd64

package shm

func prefetchForWrite(*record, int) {}

const canStream = false

func stream(dst, src []byte) { copy(dst, src) }
