package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strconv"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

// The plot is two panels side by side under a legend. These are in pixels.
const (
	panelWidth, panelHeight = 380, 280
	marginLeft, marginTop   = 70, 76
	plotWidth, plotHeight   = 2*(marginLeft+panelWidth) + 30, marginTop + panelHeight + 56
)

const weftColour = "#0b63ce"

// The peers' lines differ in dashes as well as in colour, for those who cannot
// tell the colours apart.
var peerStyles = []struct{ colour, dashes string }{{"#e07b00", "7 3"}, {"#2a9d6f", "2 3"}, {"#a8509e", "9 3 2 3"}}

// stroke styles a contestant's line.
func stroke(contestant int) string {
	if contestant == 0 {
		return fmt.Sprintf(`stroke="%s" stroke-width="2.6"`, weftColour)
	}
	style := peerStyles[(contestant-1)%len(peerStyles)]
	return fmt.Sprintf(`stroke="%s" stroke-dasharray="%s" stroke-width="1.8"`, style.colour, style.dashes)
}

// beginSVG opens a picture with a white background.
func beginSVG(b *bytes.Buffer, width, height int) {
	fmt.Fprintf(b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="12" fill="#333">`+"\n", width, height)
	fmt.Fprintf(b, `<rect width="%d" height="%d" fill="#fff"/>`+"\n", width, height)
}

func writeText(b *bytes.Buffer, x, y float64, anchor, s string) {
	fmt.Fprintf(b, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, s)
}

// plot draws a sweep's medians at one speed as SVG, on logarithmic axes.
func (res results) plot(at speed) []byte {
	var b bytes.Buffer
	beginSVG(&b, plotWidth, plotHeight)
	x := marginLeft
	for i, name := range res.names {
		fmt.Fprintf(&b, `<path d="M%d 22h30" fill="none" %s/>`+"\n", x, stroke(i))
		fmt.Fprintf(&b, `<text x="%d" y="26">%s</text>`+"\n", x+36, html.EscapeString(name))
		x += 64 + 7*len(name)
	}
	writeText(&b, plotWidth-30, 26, "end", res.describe(at))
	res.panel(&b, at, marginLeft, "latency", "lower")
	res.panel(&b, at, 2*marginLeft+panelWidth, "bandwidth", "higher")
	b.WriteString("</svg>\n")
	return b.Bytes()
}

// panel draws the rows of one benchmark, if there are any.
func (res results) panel(b *bytes.Buffer, at speed, left float64, benchmark, better string) {
	var rows []row
	low, high := math.Inf(1), math.Inf(-1) // powers of ten
	for _, r := range res.rows {
		if r.benchmark != benchmark {
			continue
		}
		rows = append(rows, r)
		for _, v := range res.compare(r, at).figures {
			if v > 0 {
				low, high = min(low, math.Floor(math.Log10(v))), max(high, math.Floor(math.Log10(v))+1)
			}
		}
	}
	if low > high {
		return
	}
	first, last := rows[0].bytes, rows[len(rows)-1].bytes
	octaves := func(bytes int) float64 { return math.Log2(float64(bytes) / float64(first)) }
	x := func(bytes int) float64 { return left + panelWidth*octaves(bytes)/max(1, octaves(last)) }
	y := func(v float64) float64 { return marginTop + panelHeight*(high-math.Log10(v))/(high-low) }
	const bottom = marginTop + panelHeight

	fmt.Fprintf(b, `<text x="%g" y="%d" font-size="14" font-weight="bold">%s %s in %s (%s is better)</text>`+"\n",
		left, marginTop-14, rows[0].fabric, benchmark, rows[0].unit(), better)
	for power := int(low); power <= int(high); power++ {
		v := math.Pow10(power)
		fmt.Fprintf(b, `<path d="M%g %.1fh%d" stroke="#e2e2e2"/>`+"\n", left, y(v), panelWidth)
		writeText(b, left-8, y(v)+4, "end", strconv.FormatFloat(v, 'f', -1, 64))
	}
	for n := first; n <= last; n *= 16 {
		fmt.Fprintf(b, `<path d="M%.1f %dv%d" stroke="#e2e2e2"/>`+"\n", x(n), marginTop, panelHeight)
		writeText(b, x(n), bottom+18, "middle", benchjson.FormatSize(n))
	}
	writeText(b, left+panelWidth/2, bottom+40, "middle", "message size")
	fmt.Fprintf(b, `<path d="M%g %dv%dh%d" fill="none" stroke="#777"/>`+"\n", left, marginTop, panelHeight, panelWidth)

	for i := len(res.names) - 1; i >= 0; i-- { // Weft last, and so on top
		fmt.Fprintf(b, `<polyline fill="none" stroke-linejoin="round" %s points="`, stroke(i))
		for _, r := range rows {
			if v := res.compare(r, at).figures[i]; v > 0 {
				fmt.Fprintf(b, "%.1f,%.1f ", x(r.bytes), y(v))
			}
		}
		b.WriteString("\"/>\n")
	}
}
