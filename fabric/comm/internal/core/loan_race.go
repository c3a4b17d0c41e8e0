//go:build race

package core

// Showing the race detector that a request's buffer is the library's until the program has its
// result. The fabric's own accesses do not show that: they are often on the program's goroutine, or
// ordered with it by the worker's lock. So in a checked job a send or a receive opens a loan:
//
//  1. Its start is recorded as a point in the detector's order.
//  2. A receive fills the buffer by writes that the detector does not see.
//  3. When the program is given the result, a goroutine that is ordered after that start, and after
//     nothing else that the program has done, declares an access to the whole buffer.
//
// Whatever the program did to the buffer in between then races with that access. A request whose
// result is never asked for is not checked, since the program may know by other means that it is complete.

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

const raceEnabled = true

// These bound what is kept for requests that are never waited for, and the staging on a fabric that
// takes no views. A rank that passes one stops checking its receives.
const (
	maxLentReceives = 1 << 10
	maxLentBytes    = 256 << 20
)

// A loan is a request's use of its buffer. Its address stands for its start in the detector's order.
type loan struct {
	team      *Team
	view      datatype.View
	receiving bool
	declared  chan struct{} // has room for both declarations, so that neither is ordered after a receive from it
	previewed bool
	closed    bool
}

// A loanHolder is the part of a Request that has its loan.
type loanHolder struct{ loan *loan }

// loans is a worker's account of its receives' loans. The worker's lock guards it.
type loans struct {
	receives []*loan // that are open
	bytes    int     // their sizes
	stopped  bool
}

// checksLoans reports whether the worker's requests open loans.
func (w *Worker) checksLoans() bool { return w.job.Settings().Check }

// any reports whether a receive has a loan.
func (ls *loans) any() bool { return len(ls.receives) > 0 }

// prepareLoanLocked decides whether a non-blocking transfer that is about to start will open a loan.
func (x *Transfer) prepareLoanLocked() {
	w := x.Call.Team.worker
	x.lent = w.checksLoans() && !x.Buffered && x.Call.Rank != ProcNull && x.View.Size() > 0
	if !x.lent || x.Call.Verb != VerbRecv {
		return
	}
	ls := &w.loans
	if len(ls.receives) == maxLentReceives || x.View.Size() > maxLentBytes-ls.bytes {
		ls.stopped = true
		for ls.any() {
			ls.receives[0].close()
		}
	}
	x.lent = !ls.stopped
}

// openLoanLocked follows the start of a transfer.
func (h *loanHolder) openLoanLocked(x *Transfer) {
	h.loan = nil
	if !x.lent {
		return
	}
	h.loan = &loan{team: x.Call.Team, view: x.View, receiving: x.Call.Verb == VerbRecv, declared: make(chan struct{}, 2)}
	if ls := &x.Call.Team.worker.loans; h.loan.receiving {
		ls.receives = append(ls.receives, h.loan)
		ls.bytes += x.View.Size()
	}
	runtime.RaceReleaseMerge(unsafe.Pointer(h.loan))
}

// receiveViewLocked returns what a receive is to fill. Receives may share a buffer, so one whose
// writes the detector sees closes the loans that it may overlap.
func (x *Transfer) receiveViewLocked() *datatype.View {
	if x.lent {
		return x.View.WithHiddenWrites()
	}
	for _, l := range slices.Clone(x.Call.Team.worker.loans.receives) {
		if _, overlap := datatype.Overlap(l.view.Bytes, x.View.Bytes); overlap {
			l.close()
		}
	}
	return &x.View
}

// previewLoanLocked precedes a wait for a request that is pending, or a test of it. The detector
// keeps only so much history, and the polls of a long wait could make it forget a mistake.
func (h *loanHolder) previewLoanLocked() {
	if l := h.loan; l != nil && !l.closed && !l.previewed {
		l.previewed = true
		l.declare()
	}
}

// settleLoanLocked precedes anything that tells the program that the request is complete.
func (h *loanHolder) settleLoanLocked() {
	if l := h.loan; l != nil && !l.closed {
		l.close()
		l.declare()
	}
}

func (l *loan) declare() {
	if l.team.isShutLocked() { // the end of Destroy or Close may have told the program
		return
	}
	runtime.RaceDisable() // so that the goroutine is not ordered after this one
	go l.bufferBelongsToRequestUntilWait()
	runtime.RaceEnable()
	<-l.declared
}

func (l *loan) close() {
	l.closed = true
	if ls := &l.team.worker.loans; l.receiving {
		ls.receives = slices.DeleteFunc(ls.receives, func(other *loan) bool { return other == l })
		ls.bytes -= l.view.Size()
	}
}

// bufferBelongsToRequestUntilWait declares the access. It is named for whoever reads the report.
func (l *loan) bufferBelongsToRequestUntilWait() {
	runtime.RaceAcquire(unsafe.Pointer(l))
	defer func() { l.declared <- struct{}{} }()
	if !l.receiving {
		l.view.DeclareRead()
		return
	}
	// These are ordered among themselves, since receives may share a buffer.
	earlier := unsafe.Pointer(&l.team.worker.loans)
	runtime.RaceAcquire(earlier)
	l.view.DeclareWrite()
	runtime.RaceReleaseMerge(earlier)
}
