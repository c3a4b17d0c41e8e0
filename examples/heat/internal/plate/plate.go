// Package plate is the problem that the heat examples solve: a square plate that a
// spiral of heaters warms, and a rank's strip of it.
package plate

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"math"
)

// Room is the temperature at which the plate starts, in °C.
const Room = 20.0

const hottest = 400.0

// A heater is a disc on a plate that runs from 0 to 1 each way.
type heater struct{ y, x, radius, temperature float64 }

// heaters grow larger and hotter along a spiral.
var heaters = func() (all []heater) {
	const n = 12
	for i := range n {
		along := float64(i+1) / n
		sin, cos := math.Sincos(8.6 * along)
		reach := 0.04 + 0.33*along
		all = append(all, heater{
			y: 0.44 + reach*sin, x: 0.49 + reach*cos,
			radius:      0.004 + 0.04*along*along,
			temperature: hottest - 150*(1-along),
		})
	}
	return all
}()

// HeaterAt returns the temperature of the heater under a cell, if there is one.
func HeaterAt(y, x, size int) (float64, bool) {
	for _, h := range heaters {
		dy, dx := (float64(y)+0.5)/float64(size)-h.y, (float64(x)+0.5)/float64(size)-h.x
		if dy*dy+dx*dx < h.radius*h.radius {
			return h.temperature, true
		}
	}
	return 0, false
}

// MaxSize keeps the whole plate within what one rank can be expected to hold.
const MaxSize = 8192

// Checksum returns a short text that depends on every bit of the field.
func Checksum(field []float64) string {
	sum := sha256.New()
	_ = binary.Write(sum, binary.LittleEndian, field) // a hash takes anything
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// Picture draws the field in bands of colour, whose edges are isotherms.
func Picture(field []float64, size int) image.Image {
	const bands = 32
	ramp := [][3]float64{{8, 6, 32}, {72, 16, 112}, {176, 44, 104}, {240, 112, 40}, {252, 200, 64}, {255, 252, 216}}
	var palette color.Palette
	for band := range bands {
		whole, part := math.Modf(float64(band*(len(ramp)-1)) / bands)
		from, to := ramp[int(whole)], ramp[int(whole)+1]
		mix := func(c int) uint8 { return uint8(from[c] + part*(to[c]-from[c])) }
		palette = append(palette, color.RGBA{mix(0), mix(1), mix(2), 255})
	}
	img := image.NewPaletted(image.Rect(0, 0, size, size), palette)
	for i, t := range field {
		img.Pix[i] = uint8(math.Round((t - Room) / (hottest - Room) * (bands - 1)))
	}
	return img
}
