package proctest

import "syscall"

// dieWithParent ends the launcher, and so its job, if the test is killed or panics.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
