package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strings"
)

// The plot of -hosts has a line of panels for each placement: one for the short
// rows and one for the large. These are in pixels.
const (
	labelWidth, barsWidth, valueWidth = 150, 260, 60
	barPanelWidth                     = labelWidth + barsWidth + valueWidth
	barHeight, groupGap               = 11, 8
	legendHeight, titleHeight         = 40, 40
)

// colour returns that of a contestant's bars.
func colour(contestant int) string {
	if contestant == 0 {
		return weftColour
	}
	return peerStyles[(contestant-1)%len(peerStyles)].colour
}

// linkStroke styles the mark across a large row's bars.
const linkStroke = `stroke="#111" stroke-width="1.6"`

// plot draws the medians as SVG, with a bar for each contestant.
func (res linkResults) plot() []byte {
	var panels bytes.Buffer
	top := legendHeight
	for _, p := range placementsOf(res.rows) {
		var shortRows, largeRows []row
		for _, r := range res.rows {
			switch {
			case r.placement != p:
			case r.bytes == large:
				largeRows = append(largeRows, r)
			default:
				shortRows = append(shortRows, r)
			}
		}
		res.bars(&panels, 0, top, "8 B", shortRows)
		res.bars(&panels, barPanelWidth, top, "4 MiB", largeRows)
		top += titleHeight + max(len(shortRows), len(largeRows))*res.groupHeight()
	}

	var b bytes.Buffer
	beginSVG(&b, 2*barPanelWidth, top+groupGap)
	res.legend(&b)
	b.Write(panels.Bytes())
	b.WriteString("</svg>\n")
	return b.Bytes()
}

// groupHeight is the room for one row's bars.
func (res linkResults) groupHeight() int { return len(res.names)*barHeight + groupGap }

func (res linkResults) legend(b *bytes.Buffer) {
	x := 20
	entry := func(shape, style, name string) {
		fmt.Fprintf(b, `<path d="M%d %s" %s/>`+"\n", x, shape, style)
		writeText(b, float64(x+20), 26, "start", html.EscapeString(name))
		x += 48 + 7*len(name)
	}
	for i, name := range res.names {
		entry("16h14v12h-14z", `fill="`+colour(i)+`"`, name)
	}
	entry("14m10 0v16", linkStroke, "the link's own time")
}

// bars draws a panel of rows of one placement and size, on a linear scale from zero.
func (res linkResults) bars(b *bytes.Buffer, left, top int, size string, rows []row) {
	if len(rows) == 0 {
		return
	}
	longest := 0.0
	for _, r := range rows {
		for _, figure := range res.compare(r, mixed).figures {
			longest = max(longest, figure)
		}
		if link := res.linkTime(r); !math.IsNaN(link) {
			longest = max(longest, link)
		}
	}
	axis := float64(left + labelWidth)
	length := func(microseconds float64) float64 { return barsWidth * microseconds / longest }

	p := rows[0].placement
	_, unit := shown(rows[0], 0)
	fmt.Fprintf(b, `<text x="%d" y="%d" font-size="14" font-weight="bold">%d hosts of %d ranks, %s, in %s (lower is better)</text>`+"\n",
		left+20, top+titleHeight-14, p.hosts, p.perHost, size, unit)
	for k, r := range rows {
		y := top + titleHeight + k*res.groupHeight()
		height := len(res.names) * barHeight
		name, _, _ := strings.Cut(r.label, ",")
		writeText(b, axis-8, float64(y+height/2+4), "end", name)

		link := res.linkTime(r)
		for i, v := range res.compare(r, mixed).figures {
			fmt.Fprintf(b, `<rect x="%g" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", axis, y+i*barHeight, length(v), barHeight-1, colour(i))
			end := v // the figure goes beyond both the bar and the mark
			if link > end {
				end = link
			}
			figure, _ := shown(r, v)
			fmt.Fprintf(b, `<text x="%.1f" y="%d" font-size="10">%s</text>`+"\n", axis+length(end)+4, y+(i+1)*barHeight-2, cell(figure, ""))
		}
		if !math.IsNaN(link) {
			fmt.Fprintf(b, `<path d="M%.1f %dv%d" %s/>`+"\n", axis+length(link), y-2, height+3, linkStroke)
		}
	}
}
