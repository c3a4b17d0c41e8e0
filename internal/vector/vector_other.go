//go:build !amd64

package vector

// There are no kernels here, and the plain loops do it all.

type kernel int

const addFloat64, addFloat32, addInt64, addInt32, and, or, xor kernel = 0, 1, 2, 3, 4, 5, 6

func wide[T any](kernel, []T, []T) (done int) { return 0 }
