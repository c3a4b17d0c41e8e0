package core

// A member drains a team once it will send nothing more on it. To each member that it may have
// sent to, itself included, go:
//
//	revoke  →   if the team is revoked
//	drain   →   which has the receiver post a receive for the marker
//	marker  →   empty and synchronous, in the team's context
//
// Messages to one context arrive in order, so all the sender's others have come before its marker.
// If the receiver's program will never take them, the receiver now discards them.

import "github.com/weft-hpc/weft/fabric"

// channelMarker carries only markers, in a team's context.
const channelMarker = channelControl

type drainState struct {
	started bool
	markers int    // that have yet to arrive
	then    func() // or nil
}

// DrainLocked drains the team, unless that has been done. Unless then is nil, it calls that once all
// of this rank's messages on the team have reached their members, or those have failed.
func (t *Team) DrainLocked(then func()) {
	d := &t.drain
	if then != nil {
		d.then = then
	}
	d.markers++ // stands for the loop, in which any marker may arrive at once
	if !d.started && t.job.PeersListenLocked() {
		d.started = true
		for rank := range t.Size() {
			if !t.hasFailedLocked(rank) && t.worker.mayHaveSentTo(t.JobRank(rank)) {
				t.sendMarkerLocked(rank)
			}
		}
	}
	d.markerArrived()
}

func (w *Worker) mayHaveSentTo(jobRank int) bool {
	return w.peers == nil || w.peers.MayHaveSentTo(jobRank)
}

func (t *Team) sendMarkerLocked(to int) {
	t.SendRevocationLocked(to)
	t.SendControlLocked(to, controlDrain, 0, 0, nil, 0)
	t.drain.markers++
	op := t.worker.NewOperation(Call{})
	t.address(op, to, 0)
	op.Channel, op.Flags = channelMarker, fabric.Sync
	op.Then = func(op *Operation) {
		op.Free()
		t.drain.markerArrived()
	}
	op.Send(&t.worker.Background)
}

func (d *drainState) markerArrived() {
	d.markers--
	if then := d.then; d.markers == 0 && then != nil {
		d.then = nil
		then()
	}
}

func (j *Job) receiveDrainLocked(from int, h Header, _ []byte) bool {
	if h[0] == ControlContext || h[0] >= uint64(j.contexts.limit) {
		return false
	}
	op := j.worker.NewOperation(Call{})
	op.Envelope = fabric.Envelope{Peer: from, Context: uint16(h[0]), Channel: channelMarker}
	op.Then = func(op *Operation) {
		op.Free()
		j.discardDrainedLocked(from, h)
	}
	op.Recv(&j.worker.Background)
	return true
}

// discardDrainedLocked follows the marker of a job rank.
func (j *Job) discardDrainedLocked(from int, h Header) {
	t, known := j.FindTeamLocked(h)
	switch {
	case j.state == JobClosed:
	case !known:
		j.AfterFormingLocked(h, func() { j.discardDrainedLocked(from, h) })
	case t == nil && j.contexts.at(h[0]) != nil: // another team has the context
	case t == nil:
		j.worker.discardArrived(from, uint16(h[0]), teamChannels)
	case t.ended != nil || t.RemovedLocked():
		t.dropClaimedLocked(from)
		j.worker.discardArrived(from, t.context, t.discardableChannels())
	}
}

// discardableChannels returns how many of the channels carry nothing of use, once the team has
// ended. The world's teardown is Close, which is still to come.
func (t *Team) discardableChannels() uint8 {
	if t.IsWorld() {
		return ChannelTeardown
	}
	return teamChannels
}
