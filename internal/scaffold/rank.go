// Package scaffold holds what back ends on a vendor's library have in common.
//
// A back end whose library matches tags, as ucx and mxm do, embeds [Rank] in its Fabric, [Peer]
// in its record of a peer, and [Request] in its record of an operation, which it keeps in a
// [Table]. Any back end may use [Lookups] and [Backoff]. The back end keeps every call of its
// library, and so its own fast paths and its own close sequence.
//
// The lock of the Fabric's caller guards everything here, unless a comment says otherwise.
package scaffold

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/drive"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// A Rank is the part of a Fabric that does not depend on the library.
type Rank struct {
	drive.Loop
	Config  fabric.Config
	Monitor *liveness.Monitor // set by Listen
	Flushes flush.Pool
	Closing bool // Close has begun, so the caller is told nothing more

	FailedPeers []*Peer // every peer that has been marked failed
	ToPurge     []*Peer // those that the back end has yet to purge

	sent [2]fabric.Traffic // by the Sync flag

	disconnects      drive.Inbox[disconnect] // filled by the Monitor's goroutines
	disconnectedPeer func(rank int) *Peer    // see Listen
}

// Init prepares the Rank of the named fabric.
func (r *Rank) Init(name string, cfg fabric.Config) {
	r.Config = cfg
	r.sent = [2]fabric.Traffic{{Link: name, Protocol: "standard"}, {Link: name, Protocol: "synchronous"}}
	r.Loop.Init(cfg.Wake)
}

// InboxFull reports whether [Rank.ReadInbox] has something to do.
func (r *Rank) InboxFull() bool { return r.Posted.Full() || r.disconnects.Full() }

// ReadInbox reads the disconnects, and then calls the functions that were posted. So a function
// knows of every peer that had gone when it was posted. Only Progress may call ReadInbox, since
// the functions may complete Ops.
func (r *Rank) ReadInbox() {
	posted := r.Posted.TakeAll()
	r.ReadDisconnects()
	for _, f := range posted {
		f()
	}
}

// DriveBarrier drives until the launcher's barrier returns, which it does early if ctx ends.
func (r *Rank) DriveBarrier(ctx context.Context, progress, arm func() bool) error {
	return r.DriveDuring(context.WithoutCancel(ctx), progress, arm, func() error { return r.Config.Bootstrap.Barrier(ctx) })
}

// Complete calls the Done of an Op that was pending, unless op is nil or the rank is closing.
func (r *Rank) Complete(op *fabric.Op) {
	if op != nil && !r.Closing {
		op.Done(op)
	}
}

// CountSend adds a send to what [Rank.Sent] reports.
func (r *Rank) CountSend(op *fabric.Op) {
	traffic := &r.sent[op.Flags&fabric.Sync]
	traffic.Messages++
	traffic.Bytes += int64(len(op.Buf))
}

// Sent returns the value for [fabric.Stats.Sent].
func (r *Rank) Sent() (sent []fabric.Traffic) {
	for _, traffic := range r.sent {
		if traffic.Messages > 0 {
			sent = append(sent, traffic)
		}
	}
	return sent
}

// RejectSource logs and returns the error for a receive whose message names a false source.
// The true sender is unknown, so no peer fails. The Op's Peer becomes this rank, since callers
// index by it.
func (r *Rank) RejectSource(op *fabric.Op) error {
	err := fmt.Errorf("protocol error: a message falsely names rank %d as its source, in a job of %d", op.Peer, r.Config.Size)
	r.Config.Logger.Error("dropped a message", "error", err)
	op.Peer = r.Config.Rank
	return err
}
