package bench

import (
	"os"
	"time"
	"unsafe"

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

var getThreadTimes = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")

// threadTime is cpuTime for the calling thread alone. The pointers become uintptrs within
// the call, as package unsafe requires.
func threadTime() (time.Duration, error) {
	var created, exited, kernel, user int64 // each a FILETIME, in units of 100 ns
	ok, _, err := getThreadTimes.Call(uintptr(windows.CurrentThread()),
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)), uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	if ok == 0 {
		return 0, err
	}
	return time.Duration(kernel+user) * 100, nil
}
