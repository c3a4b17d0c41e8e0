//go:build linux && !amd64

package shm

func prefetchForWrite(*[prefetchLines * lineSize]byte) {}
