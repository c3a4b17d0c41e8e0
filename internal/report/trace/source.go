package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	// maxLine is longer than any line that a rank writes.
	maxLine = 1 << 20
	// readSize is how much of a source is read at once.
	readSize = 32 << 10
)

// A Source is one rank's stored events.
type Source struct {
	Header
	path string // empty for a Spool's, which has neither a first line nor a last
	open func() io.Reader

	// The first scan sets these.
	scanned bool
	lines   int   // how many are sound; the file may have grown since
	ended   bool  // it has its last line
	damage  error // what is wrong with the line after the sound ones, if that is whole
}

// errNoHeader is for the file of a rank that was killed as it made it.
var errNoHeader = errors.New("it ends within its first line")

// A pathReader has its file open only during a Read. All ranks' files are read side by side,
// and may be more than a process can have open.
type pathReader struct {
	path   string
	offset int64
}

func (r *pathReader) Read(p []byte) (int, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	n, err := file.ReadAt(p, r.offset)
	r.offset += int64(n)
	return n, err
}

// openFile reads the header of a rank's file.
func openFile(path string) (*Source, error) {
	open := func() io.Reader { return &pathReader{path: path} }
	header, err := readHeader(bufio.NewReader(io.LimitReader(open(), maxLine)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Source{Header: header, path: path, open: open}, nil
}

func readHeader(r *bufio.Reader) (Header, error) {
	text, err := r.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return Header{}, err
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF")) // which an editor may have added
	const opening = `{"format":"` + formatName + `"`
	n := min(len(text), len(opening))
	if err != nil && string(text[:n]) == opening[:n] {
		return Header{}, errNoHeader
	}
	var first firstLine
	switch err := json.Unmarshal(text, &first.identity); {
	case err != nil && bytes.HasPrefix(text, []byte(opening)):
		return Header{}, fmt.Errorf("line 1: %w", err)
	case err != nil || first.Format != formatName:
		return Header{}, fmt.Errorf("it is not a trace of Weft's: it begins %.40q", text)
	case first.Version > formatVersion:
		return Header{}, fmt.Errorf("it has version %d of the format, and this weft reads up to version %d; use a later one", first.Version, formatVersion)
	}
	switch err := json.Unmarshal(text, &first); {
	case err != nil:
		return Header{}, fmt.Errorf("line 1: %w", err)
	case first.Version < 1 || first.Rank < 0 || first.Rank >= first.Size:
		return Header{}, fmt.Errorf("line 1 is damaged: it says version %d, and rank %d of %d", first.Version, first.Rank, first.Size)
	}
	return first.Header, nil
}

// scan calls visit for each line after the header, up to any that is damaged. Every scan sees
// the same lines. Its error is for a source that cannot be read.
func (s *Source) scan(visit func(*line)) error {
	lines := bufio.NewScanner(s.open())
	lines.Buffer(make([]byte, readSize), maxLine)
	lines.Split(splitWholeLines)

	sound, l := 0, new(line)
	for ; (!s.scanned || sound < s.lines) && lines.Scan(); sound++ {
		isHeader := s.path != "" && sound == 0
		if isHeader || len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := parseLine(lines.Bytes(), l); err != nil {
			s.damage = err
			break
		}
		s.ended = l.Kind == endLine
		visit(l)
	}
	switch err := lines.Err(); {
	case s.scanned && sound < s.lines:
		return errors.Join(fmt.Errorf("%s changed while it was being read", s.path), err)
	case errors.Is(err, bufio.ErrTooLong):
		s.damage = err
	case err != nil:
		return err
	}
	s.scanned, s.lines = true, sound
	return nil
}

// parseLine reads only the kind of a line that a later release has added, whose fields may mean anything.
func parseLine(text []byte, l *line) error {
	*l = line{}
	err := json.Unmarshal(text, l) // which reads on after a field of the wrong type
	switch {
	case l.isOfNewKind():
		*l = line{Kind: l.Kind}
		return nil
	case err != nil:
		return err
	}
	return l.check()
}

// splitWholeLines is [bufio.ScanLines], but leaves out a last line that has been cut short.
func splitWholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	return bufio.ScanLines(data, atEOF && json.Valid(data))
}
