package trace

import (
	"bytes"
	"io"
	"os"
	"sync"
)

// A Spool holds the events that a launcher is sent, in one file for all its ranks. Those are
// on one host, and so on one clock. A Spool is safe for concurrent use.
type Spool struct {
	file *os.File

	mu      sync.Mutex // guards the rest
	batches [][]extent // by rank
	size    int64
	err     error
}

// An extent is a part of a file.
type extent struct{ offset, length int64 }

// NewSpool returns a Spool for a job of size ranks. The file must be empty, and stays the caller's.
func NewSpool(file *os.File, size int) *Spool {
	return &Spool{file: file, batches: make([][]extent, size)}
}

// Add stores a batch that a rank's Recorder has delivered.
func (s *Spool) Add(rank int, events []Event) {
	var lines bytes.Buffer
	_ = writeEvents(&lines, events, 0) // a Buffer takes every write
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil || lines.Len() == 0 {
		return
	}
	_, s.err = s.file.WriteAt(lines.Bytes(), s.size)
	if s.err == nil {
		s.batches[rank] = append(s.batches[rank], extent{s.size, int64(lines.Len())})
		s.size += int64(lines.Len())
	}
}

// Sources returns what has been stored so far, and the error that has kept out the rest, if any.
func (s *Spool) Sources() ([]*Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sources := make([]*Source, len(s.batches))
	for rank, batches := range s.batches {
		open := func() io.Reader {
			var parts []io.Reader
			for _, b := range batches {
				parts = append(parts, io.NewSectionReader(s.file, b.offset, b.length))
			}
			return io.MultiReader(parts...)
		}
		sources[rank] = &Source{Header: Header{Rank: rank, Size: len(sources)}, open: open}
	}
	return sources, s.err
}
