package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"
)

// chunkSize makes a chunk far more work to count than to send.
const chunkSize = 256 << 10

// listFiles replaces each directory in paths by the regular files below it.
func listFiles(paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, path)
			continue
		}
		// The separator makes the walk enter a path that is itself a link.
		err = filepath.WalkDir(path+string(filepath.Separator), func(name string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files = append(files, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// readChunks passes the files' text to use, in chunks of at least size bytes but
// for the last. A chunk is not empty, may hold several files, and is valid until
// use returns. It also returns the files that are not valid UTF-8.
func readChunks(files []string, size int, use func(chunk []byte) error) (invalid []string, err error) {
	var chunk bytes.Buffer
	read := func(name string) (valid bool, err error) {
		f, err := os.Open(name)
		if err != nil {
			return false, err
		}
		defer f.Close()
		r := bufio.NewReader(f)
		for valid = true; ; chunk.Reset() {
			start := chunk.Len()
			err := fill(&chunk, r, size)
			valid = valid && utf8.Valid(chunk.Bytes()[start:])
			if errors.Is(err, io.EOF) {
				return valid, chunk.WriteByte('\n') // a word ends with its file
			}
			if err == nil {
				err = use(chunk.Bytes())
			}
			if err != nil {
				return false, err
			}
		}
	}
	for _, name := range files {
		valid, err := read(name)
		if err == nil && chunk.Len() >= size {
			err = use(chunk.Bytes())
			chunk.Reset()
		}
		if err != nil {
			return nil, err
		}
		if !valid {
			invalid = append(invalid, name)
		}
	}
	if chunk.Len() > 0 {
		err = use(chunk.Bytes())
	}
	return invalid, err
}

// fill reads until chunk has size bytes, and then on to a space or an ASCII
// control character. In UTF-8 such a byte is never part of another character,
// so a cut after it splits neither a character nor a word.
func fill(chunk *bytes.Buffer, r *bufio.Reader, size int) error {
	if _, err := io.CopyN(chunk, r, int64(size-chunk.Len())); err != nil {
		return err
	}
	for {
		b, err := r.ReadByte()
		if err != nil {
			return err
		}
		chunk.WriteByte(b)
		if b <= ' ' {
			return nil
		}
	}
}
