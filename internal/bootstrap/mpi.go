package bootstrap

import (
	"os"
	"regexp"
)

// mpiLibrary matches the shared libraries of MPICH, Open MPI and their descendants, such as
// libmpi.so.40, libmpich.so.12 and libmpi_gnu_123.so.
const mpiLibrary = `(?m)/(libmpi(?:ch\w*|_\w+)?\.so[.\d]*)$`

// LinkedMPI returns the file name of an MPI library that this process has loaded, or nothing.
// It sees only shared libraries, and only on Linux.
func LinkedMPI() string {
	maps, _ := os.ReadFile("/proc/self/maps") // without it, nothing is known
	match := regexp.MustCompile(mpiLibrary).FindSubmatch(maps)
	if match == nil {
		return ""
	}
	return string(match[1])
}
