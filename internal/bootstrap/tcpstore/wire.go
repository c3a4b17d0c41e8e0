package tcpstore

// After the handshake:
//
//	rank                          rank 0
//	join              →
//	                  ←  start                    once all have joined
//	put               →
//	barrier           →
//	                  ←  done, or left
//	get               →
//	                  ←  done, or missing
//	leave             →
//	                  ←  done
//
// A reply repeats its request's number, so a get need not wait for a barrier. At
// any time a rank may send abort, and rank 0 may send end.
//
// In a job that keeps going, no rank sends get. Before the done of a barrier, rank 0 sends
// each rank the puts that the barrier publishes.

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/oob"
)

var protocol = oob.Protocol{Name: "rendezvous", Magic: [4]byte([]byte("weft")), Version: 2}

// A kind is the type of a message. Its comment lists the fields that the message uses.
type kind uint8

const (
	kindJoin    kind = iota + 1 // rank; number is the mode; the body is a joinRequest
	kindStart                   // number is the local size; the body is the job's nonce
	kindPut                     // key, body; from rank 0, also the rank that made it
	kindBarrier                 // number
	kindGet                     // number, rank, key
	kindLeave                   // number
	kindDone                    // number; the body is the value, for a get
	kindMissing                 // number
	kindLeft                    // number; rank will never enter the barrier
	kindAbort                   // number is the status
	kindEnd                     // number is the status, rank is to blame, and the body says why
)

const (
	// The limits of a message.
	maxKey  = 1<<8 - 1
	maxBody = 16 << 20

	// nonceSize is how many random bytes rank 0 draws, so that each run of a job has
	// a secret of its own.
	nonceSize = 16

	noRank = -1
)

type message struct {
	kind   kind
	number int32
	rank   int
	key    string
	body   []byte
}

func (m message) unexpected() error {
	return fmt.Errorf("an unexpected message of kind %d, with %d bytes", m.kind, len(m.body))
}

// A header is little-endian, and is followed by the key and the body.
type header struct {
	Kind         kind
	KeySize      uint8
	Number, Rank int32
	BodySize     uint32
}

func (m message) appendTo(buf []byte) []byte {
	h := header{m.kind, uint8(len(m.key)), m.number, int32(m.rank), uint32(len(m.body))}
	buf, _ = binary.Append(buf, binary.LittleEndian, h) // its size is fixed
	return append(append(buf, m.key...), m.body...)
}

func write(w io.Writer, m message) error {
	_, err := w.Write(m.appendTo(nil))
	return err
}

func read(r io.Reader) (message, error) {
	var h header
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
		return message{}, err
	}
	if h.BodySize > maxBody {
		return message{}, oob.Refusef("a message of %d bytes is past the limit of %d", h.BodySize, maxBody)
	}
	rest := make([]byte, int(h.KeySize)+int(h.BodySize))
	if _, err := io.ReadFull(r, rest); err != nil {
		return message{}, err
	}
	return message{h.Kind, h.Number, int(h.Rank), string(rest[:h.KeySize]), rest[h.KeySize:]}, nil
}

// A joinRequest is the body of a join message.
type joinRequest struct {
	Size    uint32            // of the job
	Timeout time.Duration     // how much longer the rank will wait
	Host    [sha256.Size]byte // the hash of Config.Host
}

func (r joinRequest) encode() []byte {
	buf, _ := binary.Append(nil, binary.LittleEndian, r) // its size is fixed
	return buf
}

func decodeJoinRequest(m message) (r joinRequest, err error) {
	if m.kind != kindJoin || len(m.body) != binary.Size(r) {
		return r, m.unexpected()
	}
	_, err = binary.Decode(m.body, binary.LittleEndian, &r)
	return r, err
}

// A conn is a connection whose send never blocks. So the server can send while it holds
// its lock, and a client's call can return when its context ends.
type conn struct {
	net.Conn

	mu      sync.Mutex // guards the fields below
	queue   net.Buffers
	writing bool // a goroutine is emptying the queue
}

func (c *conn) send(m message) { c.sendEncoded(m.appendTo(nil)) }

// sendEncoded keeps messages until it has written them, so many conns can share one copy.
func (c *conn) sendEncoded(messages []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, messages)
	if !c.writing {
		c.writing = true
		go c.drain()
	}
}

// drain ignores errors: whoever reads the connection sees that it is broken.
func (c *conn) drain() {
	for batch := c.take(); batch != nil; batch = c.take() {
		_, _ = batch.WriteTo(c.Conn)
	}
}

// take empties the queue. If it was empty already, the calling goroutine must stop writing.
func (c *conn) take() (batch net.Buffers) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, c.queue = c.queue, nil
	c.writing = batch != nil
	return batch
}
