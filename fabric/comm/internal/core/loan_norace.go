//go:build !race

package core

// Without the race detector there are no loans, and these take no room or time.

import "github.com/weft-hpc/weft/fabric/comm/internal/datatype"

const raceEnabled = false

type (
	loanHolder struct{}
	loans      struct{}
)

func (*Worker) checksLoans() bool                     { return false }
func (*loans) any() bool                              { return false }
func (x *Transfer) receiveViewLocked() *datatype.View { return &x.View }
func (*Transfer) prepareLoanLocked()                  {}
func (*loanHolder) openLoanLocked(*Transfer)          {}
func (*loanHolder) settleLoanLocked()                 {}
func (*loanHolder) previewLoanLocked()                {}
