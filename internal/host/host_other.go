//go:build !linux

package host

import (
	"math"
	"time"
)

func networkID() string { return "" }

// launcherCores is unknown here, where launchers do not bind ranks.
func launcherCores() int { return 0 }

// quota is infinite here, where there are no cgroups.
func quota() float64 { return math.Inf(1) }

// Yields reports whether Yield does anything on this system.
const Yields = false

// Yield does nothing here: a waiter gives up its core when it sleeps.
func Yield() {}

// SetTimeSlice does nothing here.
func SetTimeSlice(time.Duration) time.Duration { return 0 }

// Move does nothing here.
func Move() {}

// Core returns NoCore here.
func Core() int { return NoCore }

// ReturnTo does nothing here.
func ReturnTo(int) {}

// NthAllowedCore returns NoCore here.
func NthAllowedCore(int) int { return NoCore }

// Runnable is unknown here.
func Runnable() int { return 0 }

// CoreToSpare is unknown here.
func CoreToSpare() bool { return false }
