package collective

// How an Exchange applies a reduction: by calling the Op, or by a kernel in place of a built-in one.

import (
	"reflect"

	"github.com/weft-hpc/weft/fabric/comm/internal/vector"
)

// maxCombinedLocked is the most bytes for which a kernel keeps the lock. They take under a microsecond.
const maxCombinedLocked = 16 << 10

// A knownOp is an Op whose kernel has been looked up.
type knownOp struct {
	key     opKey
	builtIn bool
	kernel  vector.Kernel // or nil
}

func (x *Exchange) setOp(op Combiner) { x.combiner, x.opLookedUp = op, false }

// Combine implements [algorithm.Exchange].
func (x *Exchange) Combine(acc, in []byte) {
	switch {
	case len(acc) == 0:
	case x.scheduled.call != nil: // the Op is built in
		x.combiner.combine(acc, in)
	default:
		w := x.state.worker // this is WithoutLock, whose calls would be a twentieth of a short reduction
		x.unlocked = true
		w.Unlock()
		x.combiner.combine(acc, in)
		w.Lock()
		x.unlocked = false
	}
}

// HasKernel implements [algorithm.Exchange].
func (x *Exchange) HasKernel() bool {
	if !x.opLookedUp && !x.combiner.hasKey(&x.latestOp.key) {
		x.lookUpOp()
	}
	x.opLookedUp = true
	return x.latestOp.kernel != nil
}

// tryLookUpBuiltIn looks up the Op's kernel and reports true, if an earlier probe has shown the Op to be built in.
// It makes no probe itself, and so never releases the lock.
func (x *Exchange) tryLookUpBuiltIn() bool {
	if !x.combiner.hasKey(&x.latestOp.key) {
		if x.state.feature.builtInOps[x.combiner.code()] == notBuiltIn {
			return false
		}
		x.lookUpOp()
	}
	x.opLookedUp = true
	return x.latestOp.builtIn
}

func (x *Exchange) lookUpOp() {
	op := x.combiner
	identity := x.identify(op)
	x.latestOp = knownOp{op.key(), identity != notBuiltIn, identity.kernel(op.elemType().Kind())}
}

// RunKernel implements [algorithm.Exchange]. It runs the kernel that HasKernel has just found.
func (x *Exchange) RunKernel(dst, lower, upper []byte) {
	kernel := x.latestOp.kernel
	if len(dst) <= maxCombinedLocked || x.scheduled.call != nil {
		kernel.Run(dst, lower, upper)
		return
	}
	x.WithoutLock(func() { kernel.Run(dst, lower, upper) })
}

// kernel returns that of the Op on a kind of element, or nil if it has none.
func (b BuiltIn) kernel(kind reflect.Kind) vector.Kernel {
	switch b {
	case Sum:
		return vector.KernelFor(vector.OpSum, kind)
	case Prod:
		return vector.KernelFor(vector.OpProd, kind)
	case Min:
		return vector.KernelFor(vector.OpMin, kind)
	case Max:
		return vector.KernelFor(vector.OpMax, kind)
	case And:
		return vector.KernelFor(vector.OpAnd, reflect.Uint8)
	case Or:
		return vector.KernelFor(vector.OpOr, reflect.Uint8)
	case Xor:
		return vector.KernelFor(vector.OpXor, reflect.Uint8)
	default:
		return nil
	}
}
