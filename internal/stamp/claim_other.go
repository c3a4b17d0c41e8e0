//go:build !amd64

package stamp

// Claim does nothing here.
func Claim(uintptr, int) {}
