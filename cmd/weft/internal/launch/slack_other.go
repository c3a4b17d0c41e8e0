//go:build !linux

package launch

func slackenTimers() (restore func()) { return func() {} }
