//go:build linux && !amd64

package shm

func prefetchForWrite(*record, int) {}
