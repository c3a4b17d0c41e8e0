package handshake

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secret = "open sesame"

func party(rank int) Party {
	return Party{Protocol: Protocol{"test", [4]byte([]byte("TEST")), 1}, Secret: []byte(secret), Rank: rank, Size: 2}
}

type duplex struct {
	io.Reader
	io.Writer
}

// record returns what each side says when rank 0 dials rank 1.
func record(t testing.TB) (fromDialer, fromListener []byte) {
	near, far := net.Pipe()
	var said, heard bytes.Buffer
	answered := make(chan error)
	go func() { answered <- party(1).Answer(far, func(peer int) Verdict { return Verdict(7 + peer) }) }()
	v, err := party(0).Greet(duplex{io.TeeReader(near, &heard), io.MultiWriter(near, &said)}, 1)
	require.NoError(t, err)
	require.NoError(t, <-answered)
	require.Equal(t, Verdict(7), v)
	return said.Bytes(), heard.Bytes()
}

// play gives bytes to each side, and returns their errors.
func play(t *testing.T, said []byte) (dialer, listener error) {
	_, dialer = party(0).Greet(duplex{bytes.NewReader(said), io.Discard}, 1)
	return dialer, party(1).Answer(duplex{bytes.NewReader(said), io.Discard}, func(int) Verdict {
		t.Error("the listener believed it")
		return 0
	})
}

func TestARecordedHandshakeIsOfNoUse(t *testing.T) {
	fromDialer, fromListener := record(t)
	assert.NotContains(t, string(fromDialer)+string(fromListener), secret)
	_, err := play(t, fromDialer)
	assert.ErrorIs(t, err, ErrSecret)
	err, _ = play(t, fromListener)
	assert.ErrorIs(t, err, ErrSecret)
}

func TestListenersThatAreNotThePeer(t *testing.T) {
	newer := party(1)
	newer.Version++
	future, other := newer.Greeting(0), party(5).Greeting(0)
	for reply, cause := range map[string]string{
		"SSH-2.0-OpenSSH\r\n": "does not speak",
		string(future[:]):     "speaks test version 2, and this build version 1",
		string(other[:]):      "is rank 5, not rank 1",
	} {
		_, err := party(0).Greet(duplex{strings.NewReader(reply), io.Discard}, 1)
		assert.ErrorContains(t, err, cause)
		assert.ErrorAs(t, err, new(Refusal))
	}

	// An echo is no proof, even with a verdict put before it.
	echo := new(bytes.Buffer)
	_, err := party(0).Greet(duplex{io.MultiReader(io.LimitReader(echo, 32), strings.NewReader("\x00"), echo), echo}, 0)
	assert.ErrorIs(t, err, ErrSecret)
}

// No bytes get through a handshake, not even those of a real one.
func FuzzHandshake(f *testing.F) {
	fromDialer, fromListener := record(f)
	for _, seed := range [][]byte{fromDialer, fromListener, []byte("TEST"), []byte("GET / HTTP/1.1\r\n\r\n")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		dialer, listener := play(t, said)
		require.Error(t, dialer)
		require.Error(t, listener)
	})
}
