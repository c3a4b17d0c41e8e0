//go:build !linux

package tcp

func newPoller(wake func()) (poller, error) { return newPumps(wake), nil }
