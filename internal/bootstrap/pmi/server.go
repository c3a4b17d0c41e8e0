package pmi

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

// ServerStore is the name of a [Server]'s store. A rank knows its launcher by
// it: unlike a variable, it is not inherited through another launcher.
const ServerStore = "weft-run"

// AllRanks begins a key that a [Server] derives. A get of AllRanks+k succeeds if every rank r has
// published the same value under "r."+k, and gives that value.
const AllRanks = "weft-all."

// The limits that a Server states, each counting a trailing NUL.
const (
	maxStoreName = 256
	maxKey       = 64
	maxValue     = 1024
)

var errAlreadyJoined = errors.New("another program has already joined the job as this rank")

// Hooks tell a launcher what its ranks ask for. They are called from any
// goroutine, and must not wait or call the [Server].
type Hooks struct {
	// Abort reports a request to end the job.
	Abort func(rank, code int)

	// LeftEarly reports, once, that a barrier cannot complete because this rank
	// has left. It is called before the waiting ranks are told.
	LeftEarly func(rank int)

	// AppNumber, if not nil, says which of the job's programs a rank runs, counting from zero.
	AppNumber func(rank int) int

	// Told, if not nil, takes what a rank has given to [Client.Tell]. It may
	// wait, and then that rank does too.
	Told func(rank int, data []byte)

	// Trace asks the ranks to record events, and to send them with [Client.Tell].
	Trace bool
}

// A Server is the launcher's end of the protocol, for a job on one host.
type Server struct {
	hooks Hooks
	ranks []peer

	mu           sync.Mutex // guards the fields below, and those of each peer
	published    map[string]string
	staged       map[string]string // put since the last barrier
	arrived      int               // ranks in the barrier
	left         int               // the first rank to leave, or -1
	leftReported bool              // LeftEarly has been called
}

// A peer is the server's record of one rank.
type peer struct {
	admitted atomic.Bool // through a port; see Admit

	joined, watching, finalized bool
	questions                   chan<- string // takes weft_ask lines while the rank is served
	waiting                     chan<- string // takes the reply to its barrier, if it is in one
}

// NewServer returns a server for size ranks.
func NewServer(size int, hooks Hooks) *Server {
	return &Server{
		hooks:     hooks,
		ranks:     make([]peer, size),
		published: map[string]string{MappingKey: fmt.Sprintf("(vector,(0,1,%d))", size)},
		staged:    map[string]string{},
		left:      -1,
	}
}

// Serve answers a rank until its connection ends. It returns an error only if
// the rank broke the protocol.
func (s *Server) Serve(rank int, conn io.ReadWriter) error {
	// Replies go through a goroutine so that an abort is read during a barrier,
	// and so that a rank that does not read holds up nobody else.
	replies, questions := make(chan string, 1), make(chan string, 4)
	s.mu.Lock()
	s.ranks[rank].questions = questions
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ranks[rank].waiting, s.ranks[rank].questions = nil, nil
		close(replies)
	}()
	go func() {
		for {
			// A failure to write shows in the next read.
			select {
			case reply, open := <-replies:
				if !open {
					return
				}
				fmt.Fprintln(conn, reply)
			case question := <-questions:
				fmt.Fprintln(conn, question)
			}
		}
	}()

	var told []byte // the lines so far of a weft_tell
	r := newReader(conn)
	for {
		m, err := r.read()
		switch {
		case err != nil:
		case m["cmd"] == "weft_tell":
			told, err = s.receiveTell(rank, m, told)
		default:
			err = s.handle(rank, m, replies)
		}
		if errors.Is(err, errProtocol) {
			return err
		}
		if err != nil {
			return nil // how the rank ended says more than how its socket did
		}
	}
}

// handle answers one request, or leaves a barrier to be answered later.
func (s *Server) handle(rank int, m message, replies chan<- string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.ranks[rank]
	cmd := m["cmd"] + m["mcmd"]
	switch {
	case cmd == "abort":
		code, err := m.int("exitcode")
		if err != nil {
			code = 1
		}
		s.hooks.Abort(rank, code)
		return nil
	case cmd == "finalize" && p.waiting != nil: // it has given up on the barrier
		p.waiting = nil
		s.arrived--
	case p.waiting != nil || len(replies) > 0:
		// Past this check there is room for the one reply.
		return fmt.Errorf("%w: %.80q was sent before the last request was answered", errProtocol, cmd)
	case cmd == "init":
		replies <- p.join(m)
		return nil
	case !p.joined:
		return fmt.Errorf("%w: %.80q was sent before init", errProtocol, cmd)
	}

	switch cmd {
	case "get_maxes":
		replies <- fmt.Sprintf("cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", maxStoreName, maxKey, maxValue)
	case "get_my_kvsname":
		replies <- "cmd=my_kvsname rc=0 kvsname=" + ServerStore
	case "get_appnum":
		replies <- fmt.Sprintf("cmd=appnum rc=0 appnum=%d", s.appNumber(rank))
	case "get_universe_size":
		replies <- fmt.Sprintf("cmd=universe_size rc=0 size=%d", len(s.ranks))
	case "put":
		replies <- s.putLocked(m["key"], m["value"])
	case "get":
		replies <- s.getLocked(m["key"])
	case "barrier_in":
		p.waiting = replies
		s.arrived++
		s.releaseBarrierLocked()
	case "finalize":
		p.finalized = true
		s.leaveLocked(rank)
		replies <- "cmd=finalize_ack rc=0"
	case "weft_watch":
		p.watching = true
		replies <- fmt.Sprintf("cmd=weft_watch_result rc=0 trace=%t", s.hooks.Trace)
	case "publish_name", "unpublish_name", "lookup_name":
		replies <- refusal(strings.TrimSuffix(cmd, "_name")+"_result", errors.New("there is no name service"))
	default:
		return fmt.Errorf("%w: the command %.80q is not supported", errProtocol, cmd)
	}
	return nil
}

func (s *Server) appNumber(rank int) int {
	if s.hooks.AppNumber == nil {
		return 0
	}
	return s.hooks.AppNumber(rank)
}

func (p *peer) join(m message) string {
	const reply = "response_to_init pmi_version=1 pmi_subversion=1"
	if m["pmi_version"] != "1" {
		return refusal(reply, errors.New("only version 1 is served"))
	}
	if p.joined {
		return refusal(reply, errAlreadyJoined)
	}
	p.joined = true
	return "cmd=" + reply + " rc=0"
}

func (s *Server) putLocked(key, value string) string {
	if key == "" || len(key) >= maxKey || len(value) >= maxValue {
		return refusal("put_result", errors.New("the key is empty or the pair is too long"))
	}
	s.staged[key] = value
	return "cmd=put_result rc=0"
}

func (s *Server) getLocked(key string) string {
	value, ok := s.published[key]
	if !ok && strings.HasPrefix(key, AllRanks) {
		value, ok = s.deriveLocked(key)
	}
	if !ok {
		return refusal("get_result", errors.New("no such key"))
	}
	return "cmd=get_result rc=0 value=" + value
}

// deriveLocked publishes a key that begins with AllRanks, if the ranks agree on its value.
func (s *Server) deriveLocked(key string) (value string, ok bool) {
	suffix := strings.TrimPrefix(key, AllRanks)
	value = s.published["0."+suffix]
	for rank := range s.ranks {
		theirs, found := s.published[fmt.Sprintf("%d.%s", rank, suffix)]
		if !found || theirs != value {
			return "", false
		}
	}
	s.published[key] = value
	return value, true
}

// releaseBarrierLocked answers the ranks in the barrier if it is complete, or never
// can be.
func (s *Server) releaseBarrierLocked() {
	var reply string
	switch {
	case s.arrived == len(s.ranks):
		maps.Copy(s.published, s.staged)
		clear(s.staged)
		reply = "cmd=barrier_out rc=0"
	case s.arrived > 0 && s.left >= 0:
		if !s.leftReported {
			s.leftReported = true
			s.hooks.LeftEarly(s.left)
		}
		reply = fmt.Sprintf("%s left=%d", refusal("barrier_out", &LeftError{s.left}), s.left)
	default:
		return
	}
	s.arrived = 0
	for i := range s.ranks {
		if p := &s.ranks[i]; p.waiting != nil {
			p.waiting <- reply
			p.waiting = nil
		}
	}
}

// Leave records that a rank's process has ended, so that no barrier waits for it.
func (s *Server) Leave(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveLocked(rank)
}

func (s *Server) leaveLocked(rank int) {
	if s.left < 0 {
		s.left = rank
	}
	s.releaseBarrierLocked()
}

// Unfinished reports whether a rank has sent init and no finalize.
func (s *Server) Unfinished(rank int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ranks[rank].joined && !s.ranks[rank].finalized
}

func refusal(reply string, why error) string {
	return "cmd=" + reply + " rc=-1 msg=" + strings.ReplaceAll(why.Error(), " ", "_")
}
