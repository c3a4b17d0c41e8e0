package bench

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32         = windows.NewLazySystemDLL("kernel32.dll")
	counter          = kernel32.NewProc("QueryPerformanceCounter")
	counterFrequency = kernel32.NewProc("QueryPerformanceFrequency")
)

// fineTime reads a monotonic clock that can time a single call. Go's own advances only
// at each tick of the system's timer.
func fineTime() time.Duration {
	var count, frequency int64
	_, _, _ = counter.Call(uintptr(unsafe.Pointer(&count))) // neither call can fail
	_, _, _ = counterFrequency.Call(uintptr(unsafe.Pointer(&frequency)))
	return time.Duration(float64(count) / float64(frequency) * 1e9)
}

// cpuTime is the user and system time that this process has used.
func cpuTime() (time.Duration, error) { return timesOf("GetProcessTimes", windows.CurrentProcess()) }

// threadTime is cpuTime for the calling thread alone.
func threadTime() (time.Duration, error) { return timesOf("GetThreadTimes", windows.CurrentThread()) }

// timesOf calls either function. The pointers become uintptrs within the call, as package
// unsafe requires.
func timesOf(function string, h windows.Handle) (time.Duration, error) {
	var created, exited, kernel, user int64 // each a FILETIME, in units of 100 ns
	ok, _, err := kernel32.NewProc(function).Call(uintptr(h),
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)), uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	if ok == 0 {
		return 0, os.NewSyscallError(function, err)
	}
	return time.Duration(kernel+user) * 100, nil
}
