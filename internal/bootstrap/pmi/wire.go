// Package pmi speaks the PMI-1.1 wire protocol, as a rank and as a launcher.
//
// A message is one line of name=value fields. The rank speaks first, and has at
// most one request outstanding:
//
//	init, get_maxes, get_my_kvsname    once
//	put, barrier_in, get               a put can be read after the next barrier
//	finalize                           once
//	abort                              at any time, with no reply
//
// A rank that dials the launcher, instead of inheriting a socket, first sends
// initack, and is answered by initack and three set lines.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// maxLine bounds the lines that a launcher reads, with their line feed. The
	// longest legal one holds a store's name, a key and a value.
	maxLine = 2048

	// maxReply bounds the lines that a rank reads. Slurm sends the process mapping
	// whole, whatever its vallen_max, and this holds that of the largest job.
	maxReply = 64 << 20

	// maxRequest bounds the lines that a rank writes: Slurm takes a request
	// from one read of this size.
	maxRequest = 1024
)

// errProtocol is matched by the errors for what a peer should not have sent.
var errProtocol = errors.New("PMI protocol error")

// A message holds the fields of one line.
type message map[string]string

// parse splits a line into its fields. A space ends a value, as it does for
// Slurm and Hydra. Words that are no field, such as the rest of a msg that holds
// spaces, are skipped.
func parse(line string) (message, error) {
	m := message{}
	for word := range strings.FieldsSeq(line) {
		name, value, ok := strings.Cut(word, "=")
		if _, repeated := m[name]; ok && !repeated {
			m[name] = value
		}
	}
	if m["cmd"] == "" && m["mcmd"] == "" {
		return nil, fmt.Errorf("%w: no command in %.80q", errProtocol, line)
	}
	return m, nil
}

func (m message) int(name string) (int, error) {
	n, err := strconv.Atoi(m[name])
	if err != nil {
		return 0, fmt.Errorf("%w: %s has %s=%.80q, which is no number", errProtocol, m["cmd"], name, m[name])
	}
	return n, nil
}

// A reader reads messages of a bounded length, so that no peer can make it
// allocate without end.
type reader struct {
	buf   *bufio.Reader
	limit int
}

func newReader(r io.Reader) reader { return reader{bufio.NewReaderSize(r, maxLine), maxLine} }

func newReplyReader(r io.Reader) reader { return reader{bufio.NewReaderSize(r, maxLine), maxReply} }

func (r reader) read() (message, error) {
	var line strings.Builder
	for line.Len() < r.limit {
		part, err := r.buf.ReadSlice('\n')
		line.Write(part)
		if err == nil {
			return parse(line.String())
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: a line is longer than %d bytes", errProtocol, r.limit)
}

// expect reads a message that must be a successful cmd.
func (r reader) expect(cmd string) (message, error) {
	m, err := r.read()
	if err != nil {
		return nil, err
	}
	return m, m.check(cmd)
}

// check reports whether m is a successful reply of the given kind.
func (m message) check(cmd string) error {
	if m["cmd"] != cmd {
		return fmt.Errorf("%w: got %.80q in place of %s", errProtocol, m["cmd"], cmd)
	}
	if rc := m["rc"]; rc == "" || rc == "0" {
		return nil
	}
	if rank, err := m.int("left"); err == nil {
		return &LeftError{Rank: rank}
	}
	why := strings.ReplaceAll(m["msg"], "_", " ")
	if why == "" {
		why = "rc=" + m["rc"]
	}
	return fmt.Errorf("%w: %s", ErrRefused, why)
}

// ErrRefused is matched by the error for a request that the launcher turned
// down, such as a get of a key that nobody put.
var ErrRefused = errors.New("the launcher refused")

// A LeftError reports a barrier that cannot complete. Only a [Server] sends it;
// other launchers end the job or keep the ranks waiting.
type LeftError struct{ Rank int }

func (e *LeftError) Error() string { return fmt.Sprintf("rank %d has left the job", e.Rank) }
