package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inventedOnHosts has a link that carries 4 MiB in 40 ms.
func inventedOnHosts(t *testing.T) linkResults {
	opt := quick(`barrier|(bcast| reduce|allreduce), 4 MiB`)
	opt.placements = []placement{{4, 4}}
	rows, err := opt.rows()
	require.NoError(t, err)
	require.Len(t, rows, 4)
	return linkResults{goodput: large / 0.04, results: results{rows: rows, names: []string{"Weft", "A & B"}, samples: map[row][][]series{
		rows[0]: {{{{value: 100}}}, {{{value: 200}}}},
		rows[1]: {{{{value: 48e3}}}, {{{value: 96e3}}}},
		rows[2]: {{{{value: 60e3}}}, {{{value: 120e3}}}},
		rows[3]: {{{{value: 72e3}}}, {{{value: 60e3}}}},
	}}}
}

func TestTableOnHosts(t *testing.T) {
	var out strings.Builder
	inventedOnHosts(t).write(&out)
	assert.Equal(t, `
| Hosts | Figure           |    Weft |   A & B | Ratio |    Link | Weft / link |
| ----- | ---------------- | ------: | ------: | ----: | ------: | ----------: |
| 4x4   | barrier          |  100 µs |  200 µs | 0.500 |       – |           – |
| 4x4   | bcast, 4 MiB     | 48.0 ms | 96.0 ms | 0.500 | 40.0 ms |        1.20 |
| 4x4   | reduce, 4 MiB    | 60.0 ms |  120 ms | 0.500 | 40.0 ms |        1.50 |
| 4x4   | allreduce, 4 MiB | 72.0 ms | 60.0 ms |  1.20 | 60.0 ms |        1.20 |
`, "\n"+out.String())
}

func TestBarsAreToScale(t *testing.T) {
	var svg struct {
		Text  []string `xml:"text"`
		Rects []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal(inventedOnHosts(t).plot(), &svg))
	assert.Subset(t, svg.Text, []string{"A & B", "barrier", "allreduce", "48.0"})
	var widths []float64
	for _, bar := range svg.Rects[1:] { // the first is the background
		widths = append(widths, bar.Width)
	}
	assert.Equal(t, []float64{130, 260, 104, 208, 130, 260, 156, 130}, widths)
}
