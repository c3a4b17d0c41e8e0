package launch

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpool(t *testing.T) {
	dir := t.TempDir()
	for tmp, spills := range map[string]bool{dir: true, filepath.Join(dir, "absent"): false} {
		t.Setenv("TMPDIR", tmp)
		t.Setenv("TMP", tmp)
		var s spool
		var want, got []byte
		for i := range 100 {
			piece := bytes.Repeat([]byte{byte(i)}, readSize+1)
			s.add(piece)
			want = append(want, piece...)
		}
		assert.Equal(t, spills, len(s.tail) < spoolMemory)
		require.NoError(t, s.drain(func(p []byte) { got = append(got, p...) }))
		assert.True(t, bytes.Equal(want, got))
		assert.True(t, s.empty())
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
