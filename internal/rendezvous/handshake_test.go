package rendezvous

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type duplex struct {
	io.Reader
	io.Writer
}

func TestARecordedHandshakeIsOfNoUse(t *testing.T) {
	ours, theirs := net.Pipe()
	var said, heard bytes.Buffer
	answered := make(chan error)
	go func() { answered <- answer(theirs, []byte(secret)) }()
	require.NoError(t, greet(duplex{io.TeeReader(ours, &heard), io.MultiWriter(ours, &said)}, []byte(secret)))
	require.NoError(t, <-answered)

	assert.NotContains(t, said.String()+heard.String(), secret)
	assert.ErrorIs(t, answer(duplex{&said, io.Discard}, []byte(secret)), errSecret)
	assert.ErrorIs(t, greet(duplex{&heard, io.Discard}, []byte(secret)), errSecret)
}

func TestListenersThatAreNotRankZero(t *testing.T) {
	newer := newGreeting()
	newer[len(magic)]++
	for reply, cause := range map[string]string{
		"SSH-2.0-OpenSSH\r\n": "does not speak",
		string(newer[:]):      "speaks rendezvous version 2, and this build version 1",
	} {
		err := greet(duplex{strings.NewReader(reply), io.Discard}, []byte(secret))
		assert.ErrorContains(t, err, cause)
		assert.ErrorAs(t, err, new(refusal))
	}

	// An echo is no proof.
	assert.ErrorIs(t, greet(new(bytes.Buffer), []byte(secret)), errSecret)
}

// No bytes get through a handshake, on either side.
func FuzzHandshake(f *testing.F) {
	g := newGreeting()
	f.Add([]byte(magic))
	f.Add(append(g[:], make([]byte, 32)...))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, said []byte) {
		require.Error(t, answer(duplex{bytes.NewReader(said), io.Discard}, []byte("secret")))
		require.Error(t, greet(duplex{bytes.NewReader(said), io.Discard}, []byte("secret")))
	})
}
