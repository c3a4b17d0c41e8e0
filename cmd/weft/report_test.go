package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// varying matches what differs from run to run in a line of a report.
var varying = regexp.MustCompile(`^time=\S+|waited \S+|pid \d+ on .*|failed: .*|^weft: rank \d: bcast`)

// An example is a console block of a page.
type example struct {
	env, args, lines []string
}

func examplesIn(t *testing.T, page string) (examples []example) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)\n(.*?)\n```").FindAllStringSubmatch(string(text), -1) {
		words := strings.Fields(block[1])
		i := slices.Index(words, "weft")
		examples = append(examples, example{words[:i], words[i+1:], strings.Split(block[2], "\n")})
	}
	return examples
}

func TestTheOutputInTheManualIsReal(t *testing.T) {
	examples := examplesIn(t, "../../docs/debugging.md")
	require.Len(t, examples, 6)
	for _, e := range examples {
		t.Run(strings.Join(append(e.env, e.args[len(e.args)-1]), " "), func(t *testing.T) {
			t.Parallel()
			e.args[slices.Index(e.args, "./mistakes")] = built(t, "mistakes")
			timeout := slices.Index(e.args, "-timeout")
			missing := func(stderr string) (lines []string) {
				got := strings.Split(stderr, "\n")
				for _, want := range e.lines {
					if !slices.ContainsFunc(got, func(line string) bool { return steady(line) == steady(want) }) {
						lines = append(lines, want)
					}
				}
				return lines
			}
			got := finish(t, weft(t, e.args...), e.env...)
			// On a busy machine, the ranks may not have got far enough in the time.
			if timeout >= 0 && len(missing(got.stderr)) > 0 {
				e.args[timeout+1] = "20s"
				got = finish(t, weft(t, e.args...), e.env...)
				got.stderr = strings.Replace(got.stderr, "after 20s", "after 2s", 1)
			}
			assert.Empty(t, missing(got.stderr), got.stderr)
			assert.Equal(t, timeout >= 0, got.status == 124, "status %d", got.status)
			assert.NotZero(t, got.status)
		})
	}
}

func steady(line string) string { return varying.ReplaceAllString(strings.TrimRight(line, "\r"), "") }
