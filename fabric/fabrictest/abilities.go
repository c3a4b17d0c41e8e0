package fabrictest

// Ranks may differ in what their fabrics can do, as when one host's adapter is down. The suite
// tests what all of them can.

import (
	"encoding/binary"
	"iter"

	"github.com/weft-hpc/weft/fabric"
)

// abilities is a set, of rmaAbility and the results of atomicAbility.
type abilities uint32

const rmaAbility abilities = 1

// atomicAbility stands for one native atomic, on 4 or 8 bytes.
func atomicAbility(kind fabric.AtomicKind, width int) abilities { return 2 << (2*int(kind) + width/8) }

func (a abilities) has(one abilities) bool { return a&one != 0 }

func abilitiesOf(f fabric.Fabric) abilities {
	rma, ok := f.(fabric.RMA)
	if !ok {
		return 0
	}
	a := rmaAbility
	for kind := fabric.AtomicAdd; kind <= fabric.AtomicCompareSwap; kind++ {
		for _, width := range []int{4, 8} {
			if rma.Native(kind, width) {
				a |= atomicAbility(kind, width)
			}
		}
	}
	return a
}

// agreeOnAbilities intersects the ranks' sets, in the pattern of [rank.barrier].
func agreeOnAbilities(r *rank) {
	r.common = abilitiesOf(r.f)
	for d := 1; d < r.size; d *= 2 {
		ours, theirs := binary.BigEndian.AppendUint32(nil, uint32(r.common)), make([]byte, 4)
		r.await(r.transfer("receive", r.ahead(-d), theirs, r.f.Recv), r.transfer("send", r.ahead(d), ours, r.f.Send))
		r.common &= abilities(binary.BigEndian.Uint32(theirs))
	}
}

// withOneSided yields the cases, and before Close the one-sided ones if every rank can run them.
// The caller runs each case before it asks for the next.
func (r *rank) withOneSided(cases []testCase) iter.Seq[testCase] {
	return func(yield func(testCase) bool) {
		for _, c := range cases {
			if c.name == "Close" && !r.yieldOneSided(yield) || !yield(c) {
				return
			}
		}
	}
}

func (r *rank) yieldOneSided(yield func(testCase) bool) bool {
	if !yield(testCase{"Abilities", agreeOnAbilities}) {
		return false
	}
	if !r.common.has(rmaAbility) {
		return true
	}
	for _, c := range oneSided {
		if !yield(c) {
			return false
		}
	}
	return true
}
