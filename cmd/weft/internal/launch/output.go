package launch

import (
	"bufio"
	"cmp"
	"os"
	"sync"
)

// output is where a job's lines and the launcher's reports go.
type output struct {
	sinks   []*sink    // standard output, then standard error unless they are the same
	broken  chan error // takes the first error of each sink
	reports chan string
	done    chan struct{} // closed after close, once every report and stream has been written
}

// spareReports is how many of the reports that SIGQUIT asks for may be queued while
// Stderr is blocked. Further ones are dropped.
const spareReports = 8

func newOutput(spec Spec) *output {
	o := &output{
		broken: make(chan error, 2),
		// Queueing a report never blocks: there is room for every failure, a warning
		// about the trace, and the last report.
		reports: make(chan string, maxFailuresPerRank*spec.N+2+spareReports),
		done:    make(chan struct{}),
	}
	files := []*os.File{spec.Stdout}
	if !sameFile(spec.Stdout, spec.Stderr) {
		files = append(files, spec.Stderr)
	}
	for _, f := range files {
		o.sinks = append(o.sinks, &sink{
			w:        bufio.NewWriterSize(f, 2*readSize),
			broken:   o.broken,
			label:    spec.Label,
			solo:     spec.N == 1,
			terminal: isCharDevice(f),
		})
	}
	go func() {
		defer close(o.done)
		s := &stream{sink: o.stderr()}
		for text := range o.reports {
			s.emit([]byte("weft: " + text + "\n"))
		}
		o.sinks[0].streams.Wait()
	}()
	return o
}

// stat returns nil for a file that cannot be examined.
func stat(f *os.File) os.FileInfo {
	info, _ := f.Stat()
	return info
}

func isCharDevice(f *os.File) bool {
	info := stat(f)
	return info != nil && info.Mode()&os.ModeCharDevice != 0
}

func (o *output) stderr() *sink { return o.sinks[len(o.sinks)-1] }

func (o *output) report(text string) { o.reports <- text }

// reportIfRoom drops the report if too many are queued.
func (o *output) reportIfRoom(text string) {
	if len(o.reports) < spareReports {
		o.report(text)
	}
}

// close puts a last report, if there is one, after all that the ranks wrote. The
// channel is closed when everything has been delivered.
func (o *output) close(report string) <-chan struct{} {
	go func() {
		o.stderr().streams.Wait()
		if report != "" {
			o.report(report)
		}
		close(o.reports)
	}()
	return o.done
}

// err returns why output was lost, if it was. It is for use after close.
func (o *output) err() error { return cmp.Or(o.sinks[0].err, o.stderr().err) }

// A sink is a file that several streams write to, a line at a time. While its
// reader is slow they wait for mu, and their ranks wait for them.
type sink struct {
	broken   chan<- error
	label    bool
	solo     bool // there is one rank, so no line has to be held back
	terminal bool
	streams  sync.WaitGroup

	mu   sync.Mutex // guards the rest, and each stream's cut
	w    *bufio.Writer
	open *stream // the stream whose unfinished line ends the output so far, if any
	err  error
}

// flushLocked writes what is buffered. After an error the writer discards everything.
func (s *sink) flushLocked() {
	if err := s.w.Flush(); err != nil {
		s.failLocked(err)
	}
}

func (s *sink) failLocked(err error) {
	if s.err == nil {
		s.err = err
		s.broken <- err
	}
}
