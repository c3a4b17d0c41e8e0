package tcpstore

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMessagesArriveWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := message{
			kind: kind(rapid.Uint8().Draw(t, "kind")), number: rapid.Int32().Draw(t, "number"),
			rank: int(rapid.Int32().Draw(t, "rank")), key: rapid.StringN(0, -1, maxKey).Draw(t, "key"),
			body: append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "body")...),
		}
		var wire bytes.Buffer
		require.NoError(t, write(&wire, sent))
		_, err := read(bytes.NewReader(wire.Bytes()[:rapid.IntRange(0, wire.Len()-1).Draw(t, "cut")]))
		require.Error(t, err)
		got, err := read(&wire)
		require.NoError(t, err)
		require.Equal(t, sent, got)
	})
}

// What is read writes back as the same bytes, and no more of them are taken.
func FuzzMessage(f *testing.F) {
	for _, m := range []message{
		{kind: kindJoin, rank: 3, body: joinRequest{Size: 4, Timeout: 1}.encode()},
		{kind: kindPut, key: "fallback", body: []byte("value")},
		{kind: kindEnd, number: -1, rank: -1},
	} {
		var wire bytes.Buffer
		require.NoError(f, write(&wire, m))
		f.Add(wire.Bytes())
	}
	f.Add(bytes.Repeat([]byte{0xff}, 64))
	f.Fuzz(func(t *testing.T, wire []byte) {
		r := bytes.NewReader(wire)
		m, err := read(r)
		if err != nil {
			return
		}
		var again bytes.Buffer
		require.NoError(t, write(&again, m))
		require.Equal(t, wire[:len(wire)-r.Len()], again.Bytes())
		if a, err := decodeJoinRequest(m); err == nil {
			require.Equal(t, m.body, a.encode())
		}
	})
}

func TestLengthsAreCheckedFirst(t *testing.T) {
	_, err := read(bytes.NewReader(bytes.Repeat([]byte{0xff}, 64)))
	assert.ErrorContains(t, err, "4294967295 bytes is past the limit")
	_, err = decodeJoinRequest(message{kind: kindJoin, body: make([]byte, 3)})
	assert.ErrorContains(t, err, "unexpected")
}
