package shm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A key names a size that can be mapped, and no socket but one of ours.
func FuzzShareKey(f *testing.F) {
	s, err := Share(100)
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
