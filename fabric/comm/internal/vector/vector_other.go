//go:build !amd64

package vector

import "reflect"

// KernelFor returns nil, since there are no kernels here.
func KernelFor(Operation, reflect.Kind) Kernel { return nil }
