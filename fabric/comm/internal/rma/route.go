package rma

import (
	"crypto/sha256"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/internal/host"
)

// canAllMapLocked reports whether the members are on one host, and can each share memory. All get
// the same answer. The mapper is nil if the fabric has none.
//
// A fabric's atomics are not atomic against the processor's. So a window uses the fabric's own
// operations for every member or for none.
func canAllMapLocked(x *collective.Exchange, mapper fabric.Mapper) bool {
	if mapper == nil {
		return false
	}
	type hostDigest [8]byte
	var mine hostDigest // stays zero if this member cannot share
	x.WithoutLock(func() {
		if trial, err := mapper.Share(1); err == nil {
			trial.Close()
			sum := sha256.Sum256([]byte(host.ID()))
			mine = hostDigest(sum[:])
		}
	})
	all := collective.AllgatherValue(x, mine)
	return mine != hostDigest{} && !slices.ContainsFunc(all, func(theirs hostDigest) bool { return theirs != mine })
}
