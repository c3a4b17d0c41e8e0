//go:build !linux

package tcp

func newPoller(wake func()) (poller, error) { return newPumpPoller(wake), nil }
