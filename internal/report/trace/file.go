package trace

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const fileNameFormat = "trace.%d.jsonl"

var fileNameSyntax = regexp.MustCompile(`^trace\.\d+\.jsonl$`)

// IsRankFile reports whether a path has a name that [Create] gives.
func IsRankFile(path string) bool { return fileNameSyntax.MatchString(filepath.Base(path)) }

// A File is a [Sink] that stores one rank's events. It is for one goroutine at a time.
type File struct {
	file   *os.File // nil once it is closed
	out    *bufio.Writer
	clock  Clock
	failed func(error)
}

// Create starts a rank's file in a directory, which it makes if need be. If a later write
// fails, the File calls failed, and then writes no more.
func Create(dir, job string, rank, size int, failed func(error)) (*File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	// A rank of an earlier job may still be writing to the old file.
	name := filepath.Join(dir, fmt.Sprintf(fileNameFormat, rank))
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, out: bufio.NewWriterSize(file, 1<<16), clock: HostClock(), failed: failed}
	hostName, _ := os.Hostname() // it only labels the rank
	header := Header{
		Job: job, Rank: rank, Size: size, Host: hostName, PID: os.Getpid(),
		Clock: f.clock.ID, Start: f.clock.Now(), Date: time.Now().UTC(),
	}
	if err := json.NewEncoder(file).Encode(firstLine{identity{formatName, formatVersion}, header}); err != nil {
		file.Close()
		return nil, err
	}
	return f, nil
}

// Add implements [Sink].
func (f *File) Add(events []Event) {
	if f.file != nil {
		f.flush(writeEvents(f.out, events, f.clock.ahead))
	}
}

// AddSample stores a comparison of the host's clock with another.
func (f *File) AddSample(s Sample) { f.addLine(line{Kind: sampleLine, Sample: &s}) }

// End implements [Sink].
func (f *File) End() {
	f.addLine(line{Kind: endLine})
	if f.file != nil {
		f.close(nil)
	}
}

func (f *File) addLine(l line) {
	if f.file != nil {
		f.flush(json.NewEncoder(f.out).Encode(l))
	}
}

// flush follows a write to the buffer, given the error of that.
func (f *File) flush(err error) {
	if err == nil {
		err = f.out.Flush()
	}
	if err != nil {
		f.close(err)
	}
}

func (f *File) close(cause error) {
	err := errors.Join(cause, f.file.Close())
	f.file = nil
	if err != nil {
		f.failed(err)
	}
}
