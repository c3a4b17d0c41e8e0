package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	readSize = 32 << 10

	// showDelay is how long an unfinished line is held before it may be taken
	// for a prompt or a progress meter.
	showDelay = 100 * time.Millisecond
)

// A stream carries one pipe of one rank to a sink.
//
// A stream holds back an unfinished line, however long. To keep the sink locked until
// the line ends would stall the other ranks, which this rank may be waiting for.
//
// Text that a person is waiting to see is shown after showDelay: on a terminal any
// unfinished line, and elsewhere the part up to a carriage return. If another rank then
// writes, its text starts a new line, and the rest of the unfinished line comes later.
type stream struct {
	sink   *sink
	prefix string
	cut    bool // another stream ended the line that this one had shown

	mu    sync.Mutex // guards the rest; taken before the sink's
	held  spool
	timer *time.Timer // runs showLocked; nil if it is not due
}

// copyFrom carries a rank's pipe to the sink until it ends, and closes it.
func (s *sink) copyFrom(pipe *os.File, rank int) {
	defer pipe.Close()
	st := &stream{sink: s}
	if s.label {
		st.prefix = fmt.Sprintf("[%d] ", rank)
	}
	defer st.close()
	buf := make([]byte, readSize)
	for {
		n, err := pipe.Read(buf)
		st.write(buf[:n])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			drainPipe(pipe, buf, st.write)
		}
		if err != nil {
			return
		}
	}
}

func (st *stream) write(p []byte) {
	st.mu.Lock()
	defer st.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	if st.sink.solo {
		end = len(p)
	}
	if end > 0 {
		st.stopTimerLocked()
		st.emit(p[:end])
	}
	if rest := p[end:]; len(rest) > 0 {
		st.held.add(rest)
		if st.timer == nil && (st.sink.terminal || bytes.IndexByte(rest, '\r') >= 0) {
			st.startTimerLocked()
		}
	}
}

func (st *stream) startTimerLocked() {
	var timer *time.Timer
	timer = time.AfterFunc(showDelay, func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.timer == timer { // otherwise it was stopped too late
			st.timer = nil
			st.showLocked()
		}
	})
	st.timer = timer
}

func (st *stream) stopTimerLocked() {
	if st.timer != nil {
		st.timer.Stop()
		st.timer = nil
	}
}

// showLocked writes what can be shown of an unfinished line.
func (st *stream) showLocked() {
	if st.held.file != nil {
		return // a line this long is no prompt
	}
	text := st.held.tail
	end := len(text)
	if !st.sink.terminal {
		end = bytes.LastIndexByte(text, '\r') + 1
	}
	st.held.tail = nil
	st.emit(text[:end])
	st.held.add(text[end:])
}

// close ends the last line.
func (st *stream) close() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.stopTimerLocked()
	st.sink.mu.Lock()
	unfinished := st.sink.open == st || !st.held.empty()
	st.sink.mu.Unlock()
	if unfinished {
		st.emit([]byte{'\n'})
	}
}

// emit writes what is held and then p, with nothing between them. The caller holds
// st.mu, or is the stream's only user.
func (st *stream) emit(p []byte) {
	s := st.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := st.held.drain(st.putSinkLocked); err != nil {
		s.failLocked(err)
	}
	st.putSinkLocked(p)
	s.flushLocked()
}

// putSinkLocked buffers p, with the prefix before each line. The caller holds the sink's
// lock, and learns of any error when it flushes.
func (st *stream) putSinkLocked(p []byte) {
	s := st.sink
	if st.cut && len(p) > 0 {
		st.cut, p = false, bytes.TrimPrefix(p, []byte{'\n'})
	}
	for len(p) > 0 {
		if s.open != st {
			if s.open != nil {
				s.open.cut = true
				_ = s.w.WriteByte('\n')
			}
			_, _ = s.w.WriteString(st.prefix)
		}
		n := len(p)
		if st.prefix != "" {
			if i := bytes.IndexByte(p, '\n'); i >= 0 {
				n = i + 1
			}
		}
		_, _ = s.w.Write(p[:n])
		s.open = st
		if p[n-1] == '\n' {
			s.open = nil
		}
		p = p[n:]
	}
}
