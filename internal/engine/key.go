package engine

import "github.com/weft-hpc/weft/fabric"

// A key is a message's whole envelope, as its receiver sees it:
//
//	source:22 context:16 channel:2 tag:24
type key uint64

const (
	tagMask      = fabric.MaxTag
	channelShift = 24
	contextShift = 26
	sourceShift  = 42
	envelopeMask = 1<<sourceShift - 1
)

// keyOf returns the key of a message from the peer, given the first word of its header.
func (ep *endpoint) keyOf(word uint64) key { return key(ep.peer)<<sourceShift | key(word&envelopeMask) }

func (k key) tag() int        { return int(k & tagMask) }
func (k key) context() uint16 { return uint16(k >> contextShift) }
func (k key) source() int     { return int(k >> sourceShift) }
func (k key) channel() uint8  { return uint8(k>>channelShift) % fabric.Channels }

func (k key) envelope() fabric.Envelope {
	return fabric.Envelope{Peer: k.source(), Tag: k.tag(), Context: k.context(), Channel: k.channel()}
}

// selectedBy reports whether op, a receive on the key's channel, matches the key.
func (k key) selectedBy(op *fabric.Op) bool {
	return op.Context == k.context() &&
		(op.Peer == k.source() || op.Peer == fabric.AnySource) &&
		(op.Tag == k.tag() || op.Tag == fabric.AnyTag)
}

// namedBy is like selectedBy, but false for a receive with a wildcard.
func (k key) namedBy(op *fabric.Op) bool {
	return op.Tag == k.tag() && op.Peer == k.source() && op.Context == k.context()
}

// A pattern says which fields of a key a receive leaves open. Each has hash
// tables of its own, keyed by the fields that remain, which is what keeps
// wildcards O(1).
type pattern uint8

const (
	anySource pattern = 1 << iota
	anyTag

	exact    pattern = 0
	patterns pattern = 4
)

var patternMask = [patterns]key{
	exact:              ^key(0),
	anySource:          envelopeMask,
	anyTag:             ^key(tagMask),
	anySource | anyTag: envelopeMask &^ tagMask,
}

// under returns k without the fields that p leaves open.
func (k key) under(p pattern) key { return k & patternMask[p%patterns] }

// selector returns the pattern of a receive, and its key under that pattern.
func selector(env *fabric.Envelope) (pattern, key) {
	p := exact
	if env.Peer == fabric.AnySource {
		p |= anySource
	}
	if env.Tag == fabric.AnyTag {
		p |= anyTag
	}
	return p, (key(env.Peer)<<sourceShift | key(envelopeBits(env))).under(p)
}
