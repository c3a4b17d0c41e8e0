package shm

// Memory for windows and collectives. Until it is sealed, its owner listens on an abstract
// socket of its own:
//
//	peer       owner
//	token  →
//	       ←   one byte, and the descriptor
//
// Anyone on the host can dial that socket, so an [oob.Server] caps and times out the connections
// that have shown no token. The token stands in for oob's handshake, which would add a round trip
// for each pair of ranks in each window. A token in the clear is enough here. It is random, opens
// this memory alone, and reaches a peer in the key, over the fabric. No third process can read it
// from a Unix socket, and one that takes over the socket's name can do so only once the owner has
// stopped listening, when the token is worthless.

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/oob"
)

type shareKey struct {
	Host, Socket, Token string
	Size                int
}

const socketPrefix = "@weft-"

func parseShareKey(key []byte) (k shareKey, err error) {
	if err := json.Unmarshal(key, &k); err != nil {
		return shareKey{}, err
	}
	if k.Size <= 0 || !strings.HasPrefix(k.Socket, socketPrefix) {
		return shareKey{}, fmt.Errorf("a key to %d bytes at socket %.80q", k.Size, k.Socket)
	}
	return k, nil
}

type shared struct {
	segment
	key  []byte
	seal func()
}

// Share is [fabric.Mapper.Share] on one host, whose localRanks may all dial at once.
func Share(n, localRanks int) (fabric.Shared, error) {
	k := shareKey{Host: host.ID(), Socket: socketPrefix + rand.Text(), Token: rand.Text(), Size: n}
	key, err := json.Marshal(k)
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("unix", k.Socket)
	if err != nil {
		return nil, err
	}
	file, mem, err := createSegment(n)
	if err != nil {
		l.Close()
		return nil, err
	}

	server := &oob.Server{Verify: k.verifyToken, ExtraPending: localRanks}
	server.Serve(l, func(r *oob.Request) {
		_ = sendFiles(r.Conn.(*net.UnixConn), []byte{0}, file) // after a failure, the peer uses messages
		r.Conn.Close()
	})
	return &shared{segment: mem, key: key, seal: sync.OnceFunc(func() {
		server.Close()
		file.Close()
	})}, nil
}

// verifyToken reads a dialer's token, and fails unless it is the key's.
func (k shareKey) verifyToken(c net.Conn) error {
	shown := make([]byte, len(k.Token))
	_, err := io.ReadFull(c, shown)
	if err == nil && subtle.ConstantTimeCompare(shown, []byte(k.Token)) != 1 {
		err = errors.New("the dialer has a different token")
	}
	return err
}

// Map is [fabric.Mapper.Map] on one host.
func Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	k, err := parseShareKey(key)
	if err != nil {
		return nil, err
	}
	if k.Host != host.ID() {
		return nil, errors.New("the memory is on another host")
	}
	c, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: k.Socket})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if _, err := io.WriteString(c, k.Token); err != nil {
		return nil, err
	}
	files, err := receiveFiles(c, make([]byte, 1), 1)
	if err != nil {
		return nil, err
	}
	defer closeFiles(files)
	mem, err := files[0].mapAll(k.Size)
	if err != nil {
		return nil, err
	}
	return mem, nil
}

func (s segment) Bytes() []byte { return s }

func (s *shared) Key() []byte { return s.key }
func (s *shared) Seal()       { s.seal() }

func (s *shared) Close() {
	s.seal()
	s.segment.Close()
}
