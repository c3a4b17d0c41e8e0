package oob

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

// asDialer runs rank 0's side of a handshake.
func asDialer(c io.ReadWriter, peer int) (Verdict, error) {
	h, err := config(0).greet(c, peer)
	if err != nil {
		return 0, err
	}
	if _, err := c.Write(h.dialerProof()); err != nil {
		return 0, err
	}
	return h.readReply(c)
}

// record returns what each side sends when rank 0 dials rank 1.
func record(t testing.TB) (fromDialer, fromServer []byte) {
	near, far := net.Pipe()
	var sent, received bytes.Buffer
	answered := make(chan error)
	go func() {
		h, err := config(1).verify(far)
		if err == nil {
			err = h.reply(far, Verdict(7+h.dialer.from()))
		}
		answered <- err
	}()
	v, err := asDialer(duplex{io.TeeReader(near, &received), io.MultiWriter(near, &sent)}, 1)
	require.NoError(t, err)
	require.NoError(t, <-answered)
	require.Equal(t, Verdict(7), v)
	return sent.Bytes(), received.Bytes()
}

// play gives bytes to each side, and returns their errors.
func play(input []byte) (dialer, server error) {
	_, dialer = asDialer(duplex{bytes.NewReader(input), io.Discard}, 1)
	_, server = config(1).verify(duplex{bytes.NewReader(input), io.Discard})
	return dialer, server
}

func TestARecordedHandshakeIsOfNoUse(t *testing.T) {
	fromDialer, fromServer := record(t)
	assert.NotContains(t, string(fromDialer)+string(fromServer), secret)
	_, err := play(fromDialer)
	assert.ErrorIs(t, err, errSecret)
	err, _ = play(fromServer)
	assert.ErrorIs(t, err, errSecret)
}

func TestServersThatAreNotThePeer(t *testing.T) {
	greetingOf := func(cfg Config) string {
		g, err := cfg.writeGreeting(io.Discard, 0)
		require.NoError(t, err)
		return string(g[:])
	}
	newer := config(1)
	newer.Protocol.Version++
	for reply, cause := range map[string]string{
		"SSH-2.0-OpenSSH\r\n": "does not speak",
		greetingOf(newer):     "speaks test version 2, and this build version 1",
		greetingOf(config(5)): "is rank 5, not rank 1",
		greetingOf(config(1)) + strings.Repeat("\x01", 33): "different secret",
	} {
		_, err := asDialer(duplex{strings.NewReader(reply), io.Discard}, 1)
		assert.ErrorContains(t, err, cause)
		assert.True(t, IsRefusal(err))
	}

	// An echo is no proof, even with a verdict put before it.
	echo := new(bytes.Buffer)
	_, err := asDialer(duplex{io.MultiReader(io.LimitReader(echo, 32), strings.NewReader("\x00"), echo), echo}, 0)
	assert.ErrorIs(t, err, errSecret)
}

// No bytes get through a handshake, not even those of a real one.
func FuzzHandshake(f *testing.F) {
	fromDialer, fromServer := record(f)
	for _, seed := range [][]byte{fromDialer, fromServer, []byte("TEST"), []byte("GET / HTTP/1.1\r\n\r\n")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		dialer, server := play(input)
		require.Error(t, dialer)
		require.Error(t, server)
	})
}
