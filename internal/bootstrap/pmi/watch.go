package pmi

// Weft's extension, by which "weft run" learns what its ranks are doing. A rank
// uses it only if the store is [ServerStore].
//
//	weft_watch          →                        once, like any request
//	                    ←  weft_watch_result     says whether to trace
//	                    ←  weft_ask              at any time
//	weft_tell           →                        at any time, with no reply
//
// The data of one Tell has any length up to [MaxTold]. It goes as base64 in weft_tell
// lines, all but the last of which have more=true.

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
)

const (
	// MaxTold is the most that a rank can tell at once.
	MaxTold = 1 << 20

	toldPerLine = (maxLine - 64) / 4 * 3
)

// A Question asks what a rank is doing.
type Question struct {
	All  bool // the rank is to ask the others too; one of an earlier release does not
	Last bool // the job is about to be ended
}

// Watch offers to answer the launcher's questions, and reports whether the launcher wants
// a trace.
func (c *Client) Watch(ctx context.Context) (questions <-chan Question, trace bool, err error) {
	m, err := c.call(ctx, "cmd=weft_watch", "weft_watch_result")
	return c.questions, m["trace"] == "true", err
}

// queueQuestion drops the question if several are still unanswered.
func (c *Client) queueQuestion(m message) {
	select {
	case c.questions <- Question{All: m["all"] == "true", Last: m["last"] == "true"}:
	default:
	}
}

// Tell gives data to the launcher's [Hooks.Told]. It waits while the launcher is
// not reading.
func (c *Client) Tell(data []byte) error {
	if len(data) > MaxTold {
		return fmt.Errorf("%d bytes for the launcher are past the limit of %d", len(data), MaxTold)
	}
	var lines bytes.Buffer
	left := len(data)
	for piece := range slices.Chunk(data, toldPerLine) {
		left -= len(piece)
		fmt.Fprintf(&lines, "cmd=weft_tell more=%t value=%s\n", left > 0, base64.RawURLEncoding.EncodeToString(piece))
	}
	_, err := c.conn.Write(lines.Bytes()) // a net.Conn does not mix two writes
	return err
}

// receiveTell appends one weft_tell line to told, the data of the lines before it. After
// the last line it passes the whole to the hook, and returns nil.
func (s *Server) receiveTell(rank int, m message, told []byte) ([]byte, error) {
	if len(told)+base64.RawURLEncoding.DecodedLen(len(m["value"])) > MaxTold {
		return nil, fmt.Errorf("%w: weft_tell has over %d bytes", errProtocol, MaxTold)
	}
	told, err := base64.RawURLEncoding.AppendDecode(told, []byte(m["value"]))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: weft_tell: %w", errProtocol, err)
	case m["more"] == "true":
		return told, nil
	case s.hooks.Told != nil:
		s.hooks.Told(rank, told)
	}
	return nil, nil
}

// A Stage is how far a rank has come.
type Stage int

// The stages, in their order.
const (
	Absent   Stage = iota // it has not joined the job
	Joined                // it answers no questions: it is starting, or is no Weft program
	Watching              // it answers questions
	Finished              // it has left in good order
)

// Stage returns how far a rank has come.
func (s *Server) Stage(rank int) Stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p := &s.ranks[rank]; {
	case p.finalized:
		return Finished
	case p.watching:
		return Watching
	case p.joined:
		return Joined
	}
	return Absent
}

// Ask sends a rank a question, if its stage is Watching. It does not wait.
func (s *Server) Ask(rank int, q Question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := &s.ranks[rank]; p.watching && !p.finalized {
		select {
		case p.questions <- fmt.Sprintf("cmd=weft_ask last=%t all=%t", q.Last, q.All):
		default: // it is not reading
		}
	}
}
