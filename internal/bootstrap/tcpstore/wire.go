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

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/handshake"
)

type kind uint8

const (
	kindJoin    kind = iota + 1 // rank; the body is an application
	kindStart                   // number is the local size; the body is the job's nonce
	kindPut                     // key, body
	kindBarrier                 // number
	kindGet                     // number, rank, key
	kindLeave                   // number
	kindDone                    // number; the body is the value, for a get
	kindMissing                 // number
	kindLeft                    // number; rank will never enter the barrier
	kindAbort                   // number is the status
	kindEnd                     // number is the status, rank is to blame, and the body says why
)

// The limits of a message.
const (
	maxKey  = 1<<8 - 1
	maxBody = 16 << 20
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

func write(w io.Writer, m message) error {
	h := header{m.kind, uint8(len(m.key)), m.number, int32(m.rank), uint32(len(m.body))}
	buf, err := binary.Append(nil, binary.LittleEndian, h)
	if err == nil {
		_, err = w.Write(append(append(buf, m.key...), m.body...))
	}
	return err
}

func read(r io.Reader) (message, error) {
	var h header
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
		return message{}, err
	}
	if h.BodySize > maxBody {
		return message{}, handshake.Refusef("a message of %d bytes is past the limit of %d", h.BodySize, maxBody)
	}
	rest := make([]byte, int(h.KeySize)+int(h.BodySize))
	if _, err := io.ReadFull(r, rest); err != nil {
		return message{}, err
	}
	return message{h.Kind, h.Number, int(h.Rank), string(rest[:h.KeySize]), rest[h.KeySize:]}, nil
}

// An application is what a rank says of itself when it joins.
type application struct {
	Size     uint32
	Patience time.Duration // how much longer it will wait
	Host     [sha256.Size]byte
}

func (a application) encode() []byte {
	buf, _ := binary.Append(nil, binary.LittleEndian, a) // its size is fixed
	return buf
}

func decodeApplication(m message) (a application, err error) {
	if m.kind != kindJoin || len(m.body) != binary.Size(a) {
		return a, m.unexpected()
	}
	_, err = binary.Decode(m.body, binary.LittleEndian, &a)
	return a, err
}

// A conn is a connection whose sender never waits, so that one slow rank holds
// up neither rank 0's lock nor a call whose context has ended.
type conn struct {
	net.Conn

	mu      sync.Mutex // guards the fields below
	queue   []message
	writing bool // a goroutine is emptying the queue
}

func (c *conn) send(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, m)
	if !c.writing {
		c.writing = true
		go c.drain()
	}
}

// drain ignores errors: whoever reads the connection sees that it is broken.
func (c *conn) drain() {
	w := bufio.NewWriter(c.Conn)
	for batch := c.take(); batch != nil; batch = c.take() {
		for _, m := range batch {
			_ = write(w, m)
		}
		_ = w.Flush()
	}
}

func (c *conn) take() (batch []message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, c.queue = c.queue, nil
	c.writing = batch != nil
	return batch
}
