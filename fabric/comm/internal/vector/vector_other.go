//go:build !amd64

package vector

// runKernel has no kernels here, and leaves it all to the plain loops.
func runKernel[T any](_ operation, acc, in []T) (_, _ []T) { return acc, in }
