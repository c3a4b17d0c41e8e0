// Package fabric defines what a Weft back end implements.
//
// Programs use package [github.com/weft-hpc/weft/fabric/comm], which builds
// teams, collectives and the rest on a [Fabric]. This package is for those who
// write a back end, and [github.com/weft-hpc/weft/fabric/fabrictest] checks
// their work. It imports only the standard library.
package fabric

import (
	"context"
	"log/slog"
)

// A Fabric carries tagged messages between the ranks of one job. Each rank has
// its own.
//
// Its methods are called by one goroutine at a time, so it needs no lock, and
// none but Close may block. The caller drives it: it calls Progress while it
// waits, and Arm before it sleeps.
//
// A method that starts an [Op] reports whether the Op has already completed.
// If so, its results are set and its Done is not called. If not, the Op and
// its buffer belong to the fabric until Done is called or Cancel succeeds.
//
// Matching is MPI's. A message matches the earliest posted receive that
// selects it, and a receive the earliest arrived message that it selects.
// Messages from one rank to one context of another arrive in the order in
// which they were started, whatever their size, mode or channel. An unmatched
// message never holds up a later one.
//
// Once a peer has failed, the messages that had arrived whole can still be
// received. Every other operation that names that peer, pending or new,
// completes with a [*PeerError]. Receives from [AnySource] stay posted.
//
// The caller passes only ranks, tags and channels that are in range.
//
// Fabric will gain no methods. A new ability is a new optional interface, as
// [Mapper], [RMA] and [Lister] are. The structs of this package may gain fields,
// and [Flags] may gain hints, which a fabric that does not know them ignores.
type Fabric interface {
	// Info describes the fabric. The answer never changes.
	Info() Info

	// Send starts to send op.Buf to op.Peer, which may be this rank,
	// connecting first if need be. The Op completes when the buffer may be
	// reused, which at any size may be only after a receive has matched.
	Send(op *Op) (done bool)

	// Recv posts a receive for a message that op.Envelope selects. On
	// completion op.Envelope and op.Size are the message's. A message longer
	// than op.Buf is consumed, op.Err is [ErrTruncated], the buffer's
	// contents are unspecified, and the sender succeeds. Nothing is written
	// past the message's length.
	Recv(op *Op) (done bool)

	// Probe returns the message that a receive for want would match now.
	Probe(want Envelope) (m Message, ok bool)

	// Claim is like Probe, but takes the message out of matching. The caller
	// passes it to RecvClaimed at most once.
	Claim(want Envelope) (m Message, ok bool)

	// RecvClaimed is like Recv for a message that Claim returned. It ignores
	// the Op's Envelope. An empty buffer discards the message.
	RecvClaimed(m Message, op *Op) (done bool)

	// Cancel tries to withdraw a pending Op. If it reports true, the Op has
	// had no effect and is the caller's again, and Done is not called.
	// Otherwise the Op completes as usual. Cancel always succeeds for a
	// receive that has not matched, and may fail for anything else.
	Cancel(op *Op) bool

	// Flush starts an Op that completes when every send to op.Peer started
	// before it has completed, and needs nothing more from this rank to be
	// received. It waits for no later send. With [AllPeers] it covers every
	// peer, and reports the failure of any of them that it waited for.
	Flush(op *Op) (done bool)

	// Progress advances communication by a bounded amount, and reports
	// whether anything happened, such as the arrival of a message. It alone
	// calls [Op.Done] and [Config.Failed], which may in turn call any method
	// but Progress, Arm and Close.
	Progress() (worked bool)

	// Arm prepares for the caller to stop polling. If it reports true, the
	// fabric calls [Config.Wake] when Progress next has something to do. If
	// false, there may be something to do now. Any later call that starts an
	// Op, or of Progress, may undo it.
	Arm() (armed bool)

	// Stats returns the fabric's counters. It may be called after Close.
	Stats() Stats

	// Close releases everything that the fabric holds, goroutines and
	// descriptors included, even when it returns an error. Pending Ops are
	// abandoned: their Done is not called, and their buffers are free.
	//
	// All ranks call it once they need nothing more from each other, and it
	// may wait for them, but not for a failed peer or past the end of ctx.
	// If ctx has already ended, it leaves at once, and peers see a failure.
	Close(ctx context.Context) error
}

// An Opener makes one rank's Fabric. All ranks of the job call it together.
// The context bounds the call alone.
type Opener func(ctx context.Context, cfg Config) (Fabric, error)

// Config is what an [Opener] is told. Only Name and LocalSize may be zero.
type Config struct {
	// Name is the fabric that the user asked for, which matters to an Opener
	// that offers several. If it is empty, the Opener chooses.
	Name string

	Rank, Size int

	// LocalSize is how many of the ranks the launcher put on this host, or
	// zero if it does not say.
	LocalSize int

	// Secret is known to the ranks of this job alone. A fabric may use it to
	// authenticate peers, and never sends it.
	Secret []byte

	// Bootstrap is usable until Close returns.
	Bootstrap Bootstrap

	// Wake ends the caller's sleep: see [Fabric.Arm]. It never blocks, and
	// may be called from any goroutine, at any time, and without need.
	Wake func()

	// Failed reports, once for each, a peer that died or cannot be reached.
	// A fabric need notice only peers that it has tried to exchange messages
	// with. A peer that closes in the orderly way has not failed.
	Failed func(err *PeerError)

	// Logger takes warnings and debugging output. It already names the rank.
	Logger *slog.Logger
}

// A Bootstrap is the launcher's key-value store, through which ranks learn
// each other's addresses. It is safe for concurrent use, though a Get may wait
// for a Barrier that is under way.
type Bootstrap interface {
	// Put publishes a value of any length under this rank and a key of up
	// to 16 lower-case letters and digits. A key is put once.
	Put(ctx context.Context, key string, value []byte) error

	// Barrier waits for all ranks, and makes their earlier Puts visible.
	Barrier(ctx context.Context) error

	// Get returns what a rank put under key. A missing key is an error.
	Get(ctx context.Context, rank int, key string) ([]byte, error)
}

// Info describes a [Fabric].
type Info struct {
	// Name is the name by which users know it, such as "shm".
	Name string

	// Contexts is how many context ids it offers, counting from zero.
	Contexts int

	// EagerLimit is the largest standard send that completes without a
	// matching receive, as long as the receiver has room for it. It is
	// negative if any send may wait.
	EagerLimit int
}
