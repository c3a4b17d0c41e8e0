package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestChunksSplitAndJoinNoWord(t *testing.T) {
	dir := t.TempDir()
	pieces := rapid.SampledFrom([]string{"a", "É", "語", "𐐀", "’", "\u0301", " ", "\r\n", "。", "\xe8\xaa", "\ufeff"})
	rapid.Check(t, func(t *rapid.T) {
		var files, wantInvalid []string
		want, got := counts{}, counts{}
		for i, parts := range rapid.SliceOfN(rapid.SliceOf(pieces), 0, 4).Draw(t, "files") {
			name, text := filepath.Join(dir, strconv.Itoa(i)), []byte(strings.Join(parts, ""))
			require.NoError(t, os.WriteFile(name, text, 0o666))
			files = append(files, name)
			want.add(text)
			if !utf8.Valid(text) {
				wantInvalid = append(wantInvalid, name)
			}
		}
		invalid, err := readChunks(files, rapid.IntRange(1, 40).Draw(t, "size"), func(chunk []byte) error {
			require.NotEmpty(t, chunk)
			got.add(chunk)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, wantInvalid, invalid)
	})
}

func TestListFollowsOnlyNamedLinks(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "loop")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o666))
	err := os.Symlink(dir, link)
	if err == nil {
		_, err = os.Lstat(link) // Wine reports success, and makes none
	}
	if err != nil {
		t.Skipf("cannot make a symbolic link: %v", err)
	}
	files, err := listFiles([]string{link})
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(link, "a")}, files)
}
