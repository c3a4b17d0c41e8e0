package match

import "github.com/weft-hpc/weft/fabric"

// A Key is a message's whole envelope, as its receiver sees it:
//
//	source:22 context:16 channel:2 tag:24
type Key uint64

const (
	tagMask      = fabric.MaxTag
	channelShift = 24
	contextShift = 26
	sourceShift  = 42
)

// EnvelopeMask covers the bits that [Pack] uses.
const EnvelopeMask = 1<<sourceShift - 1

// Pack returns the bits of a Key that travel with a message: all but the source.
func Pack(env *fabric.Envelope) uint64 {
	return uint64(env.Context)<<contextShift | uint64(env.Channel)<<channelShift | uint64(env.Tag)&tagMask
}

// From returns the Key of a message from a source, given a word that has [Pack]'s bits.
func From(source int, word uint64) Key { return Key(source)<<sourceShift | Key(word&EnvelopeMask) }

// KeyOf returns the Key of a message that has arrived.
func KeyOf(env *fabric.Envelope) Key { return From(env.Peer, Pack(env)) }

// Tag returns the message's tag.
func (k Key) Tag() int { return int(k & tagMask) }

// Source returns the rank that sent the message.
func (k Key) Source() int { return int(k >> sourceShift) }

// Channel returns the message's channel.
func (k Key) Channel() uint8 { return uint8(k>>channelShift) % fabric.Channels }

func (k Key) context() uint16 { return uint16(k >> contextShift) }

// Envelope unpacks the Key.
func (k Key) Envelope() fabric.Envelope {
	return fabric.Envelope{Peer: k.Source(), Tag: k.Tag(), Context: k.context(), Channel: k.Channel()}
}

// selectedBy reports whether op, a receive on the key's channel, matches the key. It unpacks
// the fields itself, which keeps MatchOldest small enough to be inlined.
func (k Key) selectedBy(op *fabric.Op) bool {
	return op.Context == uint16(k>>contextShift) &&
		(op.Peer == int(k>>sourceShift) || op.Peer == fabric.AnySource) &&
		(op.Tag == int(k&tagMask) || op.Tag == fabric.AnyTag)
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

var patternMask = [patterns]Key{
	exact:              ^Key(0),
	anySource:          EnvelopeMask,
	anyTag:             ^Key(tagMask),
	anySource | anyTag: EnvelopeMask &^ tagMask,
}

// under returns k without the fields that p leaves open.
func (k Key) under(p pattern) Key { return k & patternMask[p%patterns] }

// selector returns the pattern of a receive, and its key under that pattern.
func selector(env *fabric.Envelope) (pattern, Key) {
	p := exact
	if env.Peer == fabric.AnySource {
		p |= anySource
	}
	if env.Tag == fabric.AnyTag {
		p |= anyTag
	}
	return p, KeyOf(env).under(p)
}
