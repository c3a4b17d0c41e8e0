package bench

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// cpuTime is the user and system time that this process has used.
func cpuTime() (time.Duration, error) {
	var created, exited, system, user windows.Filetime
	err := windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &system, &user)
	span := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100 * time.Nanosecond
	}
	return span(system) + span(user), os.NewSyscallError("GetProcessTimes", err)
}
