package launch

import (
	"io"
	"os"
)

// spoolMemory is how much of an unfinished line is kept in memory.
const spoolMemory = 1 << 20

// A spool holds an unfinished line of any length: its start in a file that has
// no name, and its tail in memory. With no room for the file, the tail grows.
type spool struct {
	file   *os.File
	size   int64 // of what file holds
	tail   []byte
	noRoom bool
}

func (s *spool) empty() bool { return s.size == 0 && len(s.tail) == 0 }

func (s *spool) add(p []byte) {
	s.tail = append(s.tail, p...)
	if len(s.tail) >= spoolMemory && !s.noRoom {
		s.noRoom = s.spill() != nil
	}
}

func (s *spool) spill() error {
	if s.file == nil {
		f, err := unlinkedTempFile()
		if err != nil {
			return err
		}
		s.file = f
	}
	if _, err := s.file.WriteAt(s.tail, s.size); err != nil {
		return err
	}
	s.size += int64(len(s.tail))
	s.tail = s.tail[:0]
	return nil
}

// drain passes everything to put, in pieces, and empties the spool.
func (s *spool) drain(put func([]byte)) (err error) {
	if s.file != nil {
		_, err = io.Copy(writerFunc(put), io.NewSectionReader(s.file, 0, s.size))
		s.file.Close()
	}
	put(s.tail)
	if cap(s.tail) > readSize {
		s.tail = nil
	}
	*s = spool{tail: s.tail[:0]}
	return err
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
