package shm

import (
	"encoding/json"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// share returns memory that is not sealed, and its key.
func share(t *testing.T) (fabric.Shared, shareKey) {
	s, err := Share(100, 0)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	k, err := parseShareKey(s.Key())
	require.NoError(t, err)
	return s, k
}

func TestWrongTokenMapsNothing(t *testing.T) {
	_, k := share(t)
	k.Token = strings.Repeat("0", len(k.Token))
	key, err := json.Marshal(k)
	require.NoError(t, err)
	_, err = Map(t.Context(), key)
	require.Error(t, err)
}

func TestSilentDialersAreCappedAndKeepNoPeerOut(t *testing.T) {
	s, k := share(t)
	silent := make([]net.Conn, 257) // one more than the cap
	for i := range silent {
		c, err := net.Dial("unix", k.Socket)
		require.NoError(t, err)
		defer c.Close()
		silent[i] = c
		if i%64 == 0 { // a Map empties the backlog, which may hold only 128
			requireMaps(t, s)
		}
	}
	// The last Map was accepted after all of them, so the oldest has been closed.
	_, err := io.WriteString(silent[0], k.Token)
	require.ErrorIs(t, err, syscall.EPIPE)

	s.Seal()
	_, err = silent[len(silent)-1].Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func requireMaps(t *testing.T, s fabric.Shared) {
	m, err := Map(t.Context(), s.Key())
	require.NoError(t, err)
	defer m.Close()
	s.Bytes()[0]++
	require.Equal(t, s.Bytes(), m.Bytes())
}

// A key names a size that can be mapped, and no socket but one of ours.
func FuzzShareKey(f *testing.F) {
	s, err := Share(100, 0)
	require.NoError(f, err)
	defer s.Close()
	_, err = parseShareKey(s.Key())
	require.NoError(f, err)
	f.Add(s.Key())
	f.Add([]byte(`{"Socket":"@weft-a","Size":-1}`))
	f.Add([]byte(`{"Socket":"elsewhere","Size":1}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, key []byte) {
		if k, err := parseShareKey(key); err == nil {
			require.Positive(t, k.Size)
			require.True(t, strings.HasPrefix(k.Socket, "@weft-"))
		}
	})
}
