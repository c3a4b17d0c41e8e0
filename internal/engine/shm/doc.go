// Package shm is the link between processes on one host, on Linux. It imports
// link, mesh and what lies below them.
//
// Each direction of a connection is a ring in anonymous shared memory, whose
// descriptor crosses a Unix socket, so nothing outlives the processes. The
// socket stays open: a byte on it wakes a peer that has said it sleeps, and
// its end is that peer's death.
//
// Large messages are copied straight between the processes where the kernel
// allows it, by both sides at once.
package shm
