package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// CanBind says whether this system has [Spec.Bind].
const CanBind = true

// allowedCores returns the hardware threads on which the launcher may run, by core. The cores of
// a socket are next to each other.
func allowedCores() (cores [][]int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	type thread struct{ socket, core, id int }
	var threads []thread
	for id := 0; len(threads) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			threads = append(threads, thread{topology(id, "physical_package_id", 0), topology(id, "thread_siblings_list", id), id})
		}
	}
	slices.SortStableFunc(threads, func(a, b thread) int { return cmp.Or(a.socket-b.socket, a.core-b.core) })
	for i, t := range threads {
		if i == 0 || t.core != threads[i-1].core {
			cores = append(cores, nil)
		}
		cores[len(cores)-1] = append(cores[len(cores)-1], t.id)
	}
	return cores, nil
}

// topology returns the first number in one of the kernel's files on a hardware thread, or
// unknown if a container hides that.
func topology(thread int, file string, unknown int) (number int) {
	text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", thread, file))
	if _, err := fmt.Sscanf(string(text), "%d", &number); err != nil {
		return unknown
	}
	return number
}

// bindChildren binds the processes that this thread starts, until restore is called. They inherit
// the binding before Go's runtime counts their cores.
func bindChildren(threads []int) (restore func(), err error) {
	var old, share unix.CPUSet
	if err := unix.SchedGetaffinity(0, &old); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	for _, id := range threads {
		share.Set(id)
	}
	if err := unix.SchedSetaffinity(0, &share); err != nil {
		return nil, os.NewSyscallError("sched_setaffinity", err)
	}
	return func() { _ = unix.SchedSetaffinity(0, &old) }, nil // which it has just had
}
