//go:build !linux

package proctest

import "syscall"

// Here a job outlives a test that is killed, until the launcher's -timeout.
func dieWithParent() *syscall.SysProcAttr { return nil }
