//go:build ugni && linux && cgo

package ugni

// uGNI has no flush, but the event of a post says that it has taken effect. So
// each put and atomic is counted in its peer's open epoch, a flush closes that
// epoch, and it completes when the count there and in all before is zero.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
)

type epochs struct {
	open   *epoch // nil if nothing was written since the last flush
	closed fifo.Queue[*epoch]
}

type epoch struct {
	writes int
	flush  *flush // nil while the epoch is open
}

// A flush is one Op, which may wait for an epoch of each of several peers.
type flush struct {
	op     *fabric.Op
	epochs int
}

func (s *epochs) current() *epoch {
	if s.open == nil {
		s.open = new(epoch)
	}
	return s.open
}

// join counts one more write.
func (s *epochs) join() *epoch {
	e := s.current()
	e.writes++
	return e
}

// FlushRemote implements [fabric.RMA].
func (r *rank) FlushRemote(op *fabric.Op) bool {
	op.Err, op.Handle = nil, 0
	f := &flush{op: op, epochs: 1} // it cannot complete while peers are added
	if op.Peer == fabric.AllPeers {
		for _, p := range r.nic.all {
			if p.epochs.open != nil || p.epochs.closed.Len() > 0 {
				p.closeEpoch(f)
			}
		}
	} else if p := r.nic.peers[op.Peer]; p != nil {
		p.closeEpoch(f)
	}
	f.epochs--
	return f.epochs == 0
}

func (p *peer) closeEpoch(f *flush) {
	e := p.epochs.current()
	p.epochs.open, e.flush = nil, f
	f.epochs++
	p.epochs.closed.Push(e)
	p.settleEpochs()
}

func (p *peer) settleEpochs() {
	for closed := &p.epochs.closed; closed.Len() > 0 && closed.Front().writes == 0; {
		f := closed.Pop().flush
		if p.err != nil {
			f.op.Err = p.err
		}
		if f.epochs--; f.epochs == 0 {
			p.nic.done.Push(f.op)
		}
	}
}
