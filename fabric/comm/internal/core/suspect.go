package core

// An error may name a death that this rank has only heard of, and is still checking, as failure.go
// describes. The program is likely to call Failed next, and to expect that rank there. So Failed
// waits for the check. It does not wait for long, since the rank may be alive.

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// suspectTime is ample for a connection to be refused, even on a crowded host.
const suspectTime = 2 * time.Second

// SuspectLocked precedes an error that names a job rank as failed, on another's word.
func (j *Job) SuspectLocked(rank int) {
	if rank != j.rank && j.failed[rank] == nil {
		j.suspects[rank] = true
	}
}

// suspectedMemberLocked returns the reported failure of a member that is suspected, or nil.
func (t *Team) suspectedMemberLocked() *fabric.PeerError {
	for rank := range t.job.suspects {
		if _, isMember := t.RankOf(rank); isMember {
			return t.job.ReportedFailureLocked(rank)
		}
	}
	return nil
}

// awaitSuspectsLocked waits until the suspected ranks have failed, or else stops suspecting them.
func (j *Job) awaitSuspectsLocked() {
	if len(j.suspects) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(j.lifetime, suspectTime)
	defer cancel()
	checked := func() bool { return len(j.suspects) == 0 }
	describe := func() waits.Wait { return waits.Wait{What: "the check of a death that another rank has reported"} }
	if j.worker.Wait(ctx, &j.worker.Activity, checked, describe) != nil {
		clear(j.suspects)
	}
}
