//go:build !linux

package bench

import (
	"errors"
	"runtime"
	"sync/atomic"
)

var errNeedsLinux = errors.New("it needs Linux")

func mapWord(string) (*atomic.Int64, func() error, error) { return nil, nil, errNeedsLinux }

func currentCore() int { return 0 }

func confine(func(int) bool) (func() error, error) { return nil, errNeedsLinux }

func yield() { runtime.Gosched() }
