package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// rounds makes a series of one speed a round: n for near, f for far and m for a change.
func rounds(speeds string, values ...float64) series {
	lines := map[byte][2]float64{'n': {60, 70}, 'f': {280, 300}, 'm': {60, 300}}
	var s series
	for i, v := range values {
		s = append(s, sample{round: i, value: v, before: lines[speeds[i]][0], after: lines[speeds[i]][1]})
	}
	return s
}

func invented() results {
	shm := pair("shm")
	rows := []row{
		sized(shm, "latency", 8),
		sized(shm, "bandwidth", mib),
		sized(shm, "bcast", 64),
		sized(shm, "bcast", mib),
		sized(pair("tcp"), "rate", 8),
		{shm, "idle", "idle", 8},
	}
	return results{rows: rows, names: []string{"Weft", "A", "B"}, samples: map[row][][]series{
		// Level with A at each speed, though mostly on nearer cores.
		rows[0]: {{rounds("nnnf", 1, 1, 1, 4)}, {rounds("fffn", 4, 4, 4, 1)}, {rounds("nfmf", 2, 8, 0.1, 8)}},
		// The median ratio is not the ratio of the medians.
		rows[1]: {{rounds("fff", 1, 2, 9)}, {rounds("fff", 4, 4, 3)}, {rounds("fff", 1, 1, 1)}},
		// A's second setup is its better.
		rows[2]: {{rounds("nn", 3, 3)}, {rounds("nn", 6, 6), rounds("nn", 2, 2), nil}, {nil}},
		// No speed has figures of both.
		rows[3]: {{rounds("n", 1)}, {rounds("f", 2)}, {nil}},
		rows[4]: {{rounds("fff", 5, 5, 5)}, {nil}, {nil}},
		rows[5]: {{rounds("nnf", 3, 3, 9)}, {nil}, {nil}},
	}}
}

func TestTableComparesWithinOneSpeed(t *testing.T) {
	var out strings.Builder
	res := invented()
	res.write(&out, res.comparisons(nil))
	assert.Equal(t, `
| Fabric | Figure           | Cores |      Weft |         A |         B | Ratio | Rounds |
| ------ | ---------------- | ----- | --------: | --------: | --------: | ----: | -----: |
| shm    | latency, 8 B     | near  |   1.00 µs |   1.00 µs |   2.00 µs |  1.00 |      1 |
| shm    | latency, 8 B     | far   |   4.00 µs |   4.00 µs |   8.00 µs |  1.00 |      1 |
| shm    | bandwidth, 1 MiB | far   | 2.00 GB/s | 4.00 GB/s | 1.00 GB/s | 0.500 |      3 |
| shm    | bcast, 64 B      | near  |   3.00 µs |   2.00 µs |         – |  1.50 |      2 |
| shm    | bcast, 1 MiB     | mixed |   1.00 µs |   2.00 µs |         – | 0.500 |      1 |
| tcp    | rate, 8 B        | far   |  5.00 M/s |         – |         – |     – |      3 |
| shm    | idle             | near  |   3.00 µs |         – |         – |  3.00 |      2 |
`, "\n"+out.String())
}

func TestGrid(t *testing.T) {
	res := invented()
	res.rows = res.rows[:4]
	assert.Equal(t, [][]string{
		{"Size", "latency", "bandwidth", "bcast"},
		{"8 B", "1.00 n; 1.00", "", ""},
		{"64 B", "", "", "1.50 n"},
		{"1 MiB", "", "0.50", "0.50 m"},
	}, grid(res.comparisons(nil)))
}

func TestWorstAndSpeeds(t *testing.T) {
	var out strings.Builder
	res := invented()
	res.rows = res.rows[:4]
	writeWorst(&out, res.comparisons(nil))
	res.writeSpeeds(&out)
	assert.Contains(t, out.String(), "shm bandwidth, 1 MiB, where Weft takes 2.00 times as long")
	assert.Contains(t, out.String(), "41 % of all figures had near cores (65 ns a cache line)")
}

func TestASetupIsOutrunOnlyWithinOneSpeed(t *testing.T) {
	r := sized(pair("shm"), "latency", 8)
	for name, c := range map[string]struct {
		own, other series
		want       bool
	}{
		"slower":            {rounds("ff", 2, 2), rounds("ff", 1, 1), true},
		"a little slower":   {rounds("ff", 1.1, 1.1), rounds("ff", 1, 1), false},
		"one round":         {rounds("f", 2), rounds("f", 1), false},
		"on farther cores":  {rounds("ff", 4, 4), rounds("nn", 1, 1), false},
		"best at one speed": {rounds("ffnn", 8, 8, 1, 1), rounds("ffnn", 4, 4, 2, 2), false},
	} {
		res := results{samples: map[row][][]series{r: {{c.own, c.other}}}}
		assert.Equal(t, c.want, res.outrun(r, entry{}), name)
	}
}

func TestRoundsOnASharedCoreAreNotQuiet(t *testing.T) {
	r := sized(pair("shm"), "latency", 8)
	ours, theirs := rounds("nnn", 1, 2, 2), rounds("nnn", 1, 1, 3)
	ours[0].loop, ours[1].loop, ours[2].loop = 100, 150, 130
	theirs[0].loop, theirs[1].loop, theirs[2].loop = 200, 210, 300 // the same core runs their loop more slowly
	res := results{rows: []row{r}, names: []string{"Weft", "A"}, samples: map[row][][]series{r: {{ours}, {theirs}}}}
	res.markDisturbed()
	assert.Equal(t, comparison{row: r, speed: quiet, figures: []float64{1, 1}, ratio: 1, rounds: 1}, res.compare(r, quiet))
	assert.Len(t, theirs.at(quiet), 2)
	assert.Equal(t, 3, res.compare(r, near).rounds)

	theirs[0].disturbed, theirs[1].disturbed = true, true
	assert.Empty(t, r.bestSetup([]series{theirs, rounds("n", 9)}, quiet), "a slower setup has the only quiet round")
}

func TestMedianOfAnEvenCount(t *testing.T) {
	assert.Equal(t, 3.0, median([]float64{9, 2, 1, 4}))
}
