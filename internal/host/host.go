// Package host says which host this process is on, how much memory that has, and
// how to share its cores.
package host

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
)

// ID returns a text that is the same in two processes when they can share
// memory and reach each other on loopback.
var ID = sync.OnceValue(func() string {
	name, _ := os.Hostname() // the rest still tells hosts apart where there is one
	return strings.TrimSpace(name + " " + Network())
})

// Digest shortens a text that identifies a host or a part of one. Two of 100,000 such texts
// have the same digest in fewer than one job in a billion.
func Digest(id string) uint64 {
	sum := sha256.Sum256([]byte(id))
	return binary.LittleEndian.Uint64(sum[:])
}

// Network returns a text that is the same in two processes that have the same
// interfaces, even under different host names. It is empty if that is unknown.
var Network = sync.OnceValue(networkID)

// OverQuota reports whether this many ranks outnumber the cores' worth of time that
// their cgroup may use.
func OverQuota(ranks int) bool { return float64(ranks) > quota() }

// Oversubscribed reports whether this many ranks on the host outnumber the cores that
// they share. A launcher may have bound each rank to a part of those, and a cgroup
// may allow them the time of fewer.
func Oversubscribed(ranks int) bool {
	return ranks > runtime.NumCPU() && ranks > launcherCores() || float64(ranks) > math.Ceil(quota())
}

// RanksPerCore returns how many of a host's ranks take turns on one core, rounded down.
func RanksPerCore(ranks int) int { return ranks / max(runtime.NumCPU(), launcherCores()) }

// NoCore is what [Core] returns if it cannot tell.
const NoCore = -1
