package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlot(t *testing.T) {
	res := results{rows: sweep("shm")[:3], names: []string{"Weft", "A & B"}, samples: map[row][][]series{}}
	for i, v := range []float64{1, 10, 100} {
		res.samples[res.rows[i]] = [][]series{{rounds("fnn", v, 5, 5)}, {rounds("nf", 7, 0.1)}}
	}
	var svg struct {
		Text  []string `xml:"text"`
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	require.NoError(t, xml.Unmarshal(res.plot(far), &svg))
	assert.Subset(t, svg.Text, []string{"A & B", "1 B", "0.1", "1000", "far cores (290 ns a cache line)"})
	require.Len(t, svg.Lines, 2)
	assert.Equal(t, "70.0,356.0 260.0,356.0 450.0,356.0 ", svg.Lines[0].Points, "the peer lies on the axis")
	assert.Equal(t, "70.0,286.0 260.0,216.0 450.0,146.0 ", svg.Lines[1].Points, "a power law is straight")
}
