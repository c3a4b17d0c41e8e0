//go:build !linux

package launch

func raiseTimerSlack() (restore func()) { return func() {} }
