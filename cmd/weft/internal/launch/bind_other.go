//go:build !linux

package launch

import "errors"

// CanBind says whether this system has [Spec.Bind].
const CanBind = false

func allowedCores() ([][]int, error) { return nil, errors.ErrUnsupported }

func bindChildren([]int) (restore func(), err error) { return nil, errors.ErrUnsupported }
