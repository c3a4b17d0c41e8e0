package shm

// Memory for windows. Until it is sealed, its owner listens on an abstract
// socket of its own:
//
//	token  →
//	       ←  one byte, and the descriptor
//
// Anyone on the host can see the socket's name. The token is only in the key,
// which travels over the fabric.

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

// Share is [fabric.Mapper.Share] on one host.
func Share(n int) (fabric.Shared, error) {
	k := shareKey{Host: host.ID(), Socket: socketPrefix + rand.Text(), Token: rand.Text(), Size: n}
	key, err := json.Marshal(k)
	if err != nil {
		return nil, err
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.Socket})
	if err != nil {
		return nil, err
	}
	file, mem, err := createSegment(n)
	if err != nil {
		l.Close()
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		defer l.Close() // after an error, peers are refused and use messages
		for {
			c, err := l.AcceptUnix()
			if err != nil {
				return
			}
			serving.Go(func() { sendIfAuthorized(ctx, c, k.Token, file) })
		}
	})
	return &shared{segment: mem, key: key, seal: sync.OnceFunc(func() {
		cancel()
		l.Close()
		serving.Wait()
		file.Close()
	})}, nil
}

func sendIfAuthorized(ctx context.Context, c *net.UnixConn, token string, file segmentFile) {
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	shown := make([]byte, len(token))
	if _, err := io.ReadFull(c, shown); err == nil && subtle.ConstantTimeCompare(shown, []byte(token)) == 1 {
		_ = sendFiles(c, []byte{0}, file) // the peer sees the failure
	}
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
