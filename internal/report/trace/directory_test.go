package trace

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/report/trace/tracetest"
)

// version1 must never change: it stands for the files that users have kept.
const version1 = "testdata/version1"

func mergedDirectory(t *testing.T, dir string) (tracetest.Timeline, string) {
	sources, warnings, err := OpenDirectory(dir)
	require.NoError(t, err)
	timeline, more := merged(t, sources...)
	return timeline, strings.Join(append(warnings, more...), "\n")
}

func sample(t testing.TB, rank int) string {
	text, err := os.ReadFile(filepath.Join(version1, fmt.Sprintf(fileNameFormat, rank)))
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n") // as Git may check it out
}

// directoryOf returns one with a file for each rank.
func directoryOf(t *testing.T, texts ...string) string {
	dir := t.TempDir()
	for rank, text := range texts {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf(fileNameFormat, rank)), []byte(text), 0o600))
	}
	return dir
}

func TestVersion1IsStillRead(t *testing.T) {
	timeline, warnings := mergedDirectory(t, version1)
	assert.Empty(t, warnings)
	var slices, arrows []string
	for _, s := range timeline.Slices {
		slices = append(slices, fmt.Sprint(s.Rank, " ", s.Name, " ", s.Start, s.End, s.Args))
	}
	for _, a := range timeline.Arrows {
		arrows = append(arrows, a.From.Name+" to "+a.To.Name)
	}
	assert.Equal(t, []string{
		"0 init 0 4 {world  0 0 0 0 0}",
		"0 send 100000 103000 {  1 7 0 0 32}",
		"0 send 110000 112000 {  1 8 0 0 4096}",
		"0 post 200000 201000 {world  1 0 3 0 5}",
		"0 put 300000 302000 {world  1 0 0 16 8}",
		"0 close 400000 500000 {world  0 0 0 0 0}",
		"1 init 10000 10004 {world  0 0 0 0 0}",
		"1 recv 20000 114997 {world  0 7 0 0 32}",
		"1 received 114998 115000 {world  0 7 0 0 32}",
		"1 claim 130002 130004 {world  0 8 0 0 4096}",
		"1 recv 131000 133000 {world  0 8 0 0 4096}",
		"1 recv 140000 410000 {world unfinished -1 -1 0 0 0}",
		"1 close 420000 510000 {world  0 0 0 0 0}",
		"1 handler 220000 250000 {world  0 0 3 0 5}",
	}, slices)
	assert.Equal(t, []string{"send to received", "send to claim", "post to handler"}, arrows)
}

func TestAFileIsReadBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	for _, job := range []string{"first", "second"} {
		f, err := Create(dir, job, 0, 1, func(err error) { t.Error(err) })
		require.NoError(t, err)
		r := NewRecorder(f)
		r.Mark(Event{Kind: Team, Name: job, Team: "a \"name\"\n"})
		f.AddSample(Sample{Clock: 1 << 63})
		r.Close()
		f.AddSample(Sample{})
	}
	timeline, warnings := mergedDirectory(t, dir)
	assert.Empty(t, warnings)
	assert.Equal(t, []tracetest.Slice{{Name: "second", End: instant, Args: tracetest.Args{Team: "a \"name\"\n"}}}, timeline.Slices)
}

func TestAFailedWriteIsReportedOnce(t *testing.T) {
	var errs []error
	f, err := Create(t.TempDir(), "job", 0, 1, func(err error) { errs = append(errs, err) })
	require.NoError(t, err)
	require.NoError(t, f.file.Close())
	f.Add([]Event{{}})
	f.Add([]Event{{}})
	f.End()
	assert.Len(t, errs, 1)
}

func TestAFileCutAtAnyByteGivesWhatItHas(t *testing.T) {
	whole := sample(t, 1)
	dir := directoryOf(t, sample(t, 0))
	for length := range len(whole) - 1 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "trace.1.jsonl"), []byte(whole[:length]), 0o600))
		timeline, warnings := mergedDirectory(t, dir)
		if !strings.Contains(whole[:length], "\n") {
			require.Contains(t, warnings, "the trace of rank 1 is missing or empty")
			continue
		}
		require.Contains(t, warnings, "the trace of rank 1 is truncated")
		require.Len(t, timeline.Named("claim"), strings.Count(whole[:length], `"bytes":4096}`)-len(timeline.Named("recv"))/2)
	}
}

func TestFilesThatAreOdd(t *testing.T) {
	zero, one := sample(t, 0), sample(t, 1)
	edit := func(old, replacement string) string {
		require.Contains(t, one, old)
		return strings.Replace(one, old, replacement, 1)
	}
	earlier := strings.NewReplacer("5e1f", "0000", "2026-12-31", "2026-12-30").Replace(one)
	for name, c := range map[string]struct {
		files   []string
		arrows  int
		warning string
	}{
		"CRLF":             {[]string{zero, strings.ReplaceAll(one, "\n", "\r\n")}, 3, ""},
		"BOM":              {[]string{zero, "\uFEFF" + one}, 3, ""},
		"blank lines":      {[]string{zero, strings.ReplaceAll(one, "\n", "\n\n")}, 3, ""},
		"no last newline":  {[]string{zero, strings.TrimSpace(one)}, 3, ""},
		"a new field":      {[]string{zero, strings.ReplaceAll(one, `"start"`, `"new":[1],"start"`)}, 3, ""},
		"a new kind":       {[]string{zero, edit(`"kind":"team"`, `"kind":"new"`)}, 3, ""},
		"a new instant":    {[]string{zero, edit(`{"kind":"team"`, `{"kind":"new","start":5,"lane":40}`+"\n"+`{"kind":"team"`)}, 3, ""},
		"a new tag":        {[]string{zero, edit(`{"kind":"team"`, `{"tag":"text","kind":"new"}`+"\n"+`{"kind":"team"`)}, 3, ""},
		"a tag of text":    {[]string{zero, edit(`"tag":3`, `"tag":"3"`)}, 2, "from line 8 on: json: "},
		"missing":          {[]string{zero}, 0, "the trace of rank 1 is missing or empty"},
		"stale":            {[]string{zero, earlier}, 0, "left out an earlier run's files for rank 1"},
		"of a larger run":  {[]string{zero, one, strings.Replace(earlier, `"rank":1,"size":2`, `"rank":2,"size":3`, 1)}, 3, "files for rank 2"},
		"no samples":       {[]string{zero, edit(`"kind":"clock"`, `"kind":"new"`)}, 3, "no file compares the clock of rank 1 with that of rank 0"},
		"zeros":            {[]string{zero, edit(`{"kind":"handler"`, "\x00\x00\x00")}, 2, "trace.1.jsonl from line 8 on: invalid character"},
		"a lane too many":  {[]string{zero, edit(`"lane":1`, `"lane":33`)}, 2, "from line 8 on: lane 33"},
		"an endless line":  {[]string{zero, edit(`{"kind":"end"}`, strings.Repeat("x", maxLine))}, 3, "from line 10 on"},
		"backwards in one": {[]string{zero, edit(`"end":5000350000`, `"end":1`)}, 2, "it ends before it starts"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := directoryOf(t, c.files...)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "cpu.0.pprof"), []byte("another file"), 0o600))
			timeline, warnings := mergedDirectory(t, dir)
			assert.Len(t, timeline.Arrows, c.arrows)
			assert.Contains(t, warnings, c.warning)
			assert.Equal(t, c.warning == "", warnings == "", warnings)
		})
	}

	for want, files := range map[string][]string{
		"has no trace": {},
		`trace.1.jsonl: it is not a trace of Weft's: it begins "GIF89a"`: {zero, "GIF89a"},
		"it is not a trace of Weft's":                                    {zero, `{"traceEvents":[]}` + "\n"},
		"it has version 2 of the format":                                 {zero, edit(`"version":1,"job":"5e1f0c93a7d2b846"`, `"version":2,"job":{}`)},
		"line 1: json: ":                                                 {zero, edit(`"version":1`, `"version":"1"`)},
		"rank 2 of 2":                                                    {zero, edit(`"rank":1`, `"rank":2`)},
		"says that the job has 2 ranks":                                  {zero, edit(`"size":2`, `"size":3`)},
		"are both of rank 1":                                             {zero, one, one},
	} {
		_, _, err := OpenDirectory(directoryOf(t, files...))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileThatGrowsIsReadAsItWas(t *testing.T) {
	lines := strings.SplitAfter(sample(t, 0), "\n")
	length := 3
	s := &Source{path: "growing", open: func() io.Reader {
		text := strings.Join(lines[:length], "")
		length = len(lines)
		return strings.NewReader(text)
	}}
	timeline, _ := merged(t, s)
	assert.Len(t, timeline.Slices, 2)
}

func FuzzFile(f *testing.F) {
	f.Add(sample(f, 1))
	f.Fuzz(func(t *testing.T, text string) {
		sources, _, err := OpenDirectory(directoryOf(t, sample(t, 0), text))
		if err != nil {
			return
		}
		var out bytes.Buffer
		_, err = Merge(&out, sources)
		require.NoError(t, err)
		require.True(t, bytes.HasSuffix(out.Bytes(), []byte("]}\n")))
	})
}
