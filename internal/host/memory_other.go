//go:build !linux

package host

// CheckMemory returns an [ErrExhausted] if this process could never fill size bytes.
func CheckMemory(size int) error {
	if size > assumedMemory {
		return exhausted(size, "the memory that a host is taken to have", assumedMemory)
	}
	return nil
}

func checkAddressSpace(int) error   { return nil }
func checkPrivateMapping(int) error { return nil }

// LockLimit returns how many bytes this process may register with an adapter, and whether
// there is any such limit.
func LockLimit() (bytes int, limited bool) { return 0, false }
