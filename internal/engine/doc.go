// Package engine makes a [fabric.Fabric] out of links that only carry frames. It
// matches tags, picks a protocol for each message, queues what cannot go yet, and
// bounds the memory that unmatched messages take. It never asks what kind of link it
// is using: each connection states its limits and abilities.
//
// A message passes through these files:
//
//  1. send.go picks the protocol.
//  2. eager.go sends a small message in one frame, or bundle.go puts it in a frame with
//     others. rendezvous.go sends a request to send (RTS) for any other message.
//  3. arbiter.go sends, during a later poll, whatever the link had no room for.
//  4. frame.go passes each frame that arrives to its handler, in the file that sent it.
//  5. recv.go finds the receive that matches, in package match's queues. If there is none,
//     message.go holds the message until one starts, and probe.go shows it meanwhile.
//  6. After an RTS, the link's get moves the data, or else fragment.go does.
//  7. Progress, in engine.go, reports what has completed.
//
// view.go adds buffers that are not contiguous, and rma.go one-sided access for a back end
// whose link has it.
//
// An Engine has no lock, since one goroutine at a time drives a Fabric. Only
// Post and Wake may be called from other goroutines.
package engine
