package main

// A distributed FFT of a real field. Gonum transforms one line at a time, so for each axis in turn the
// field is divided into pencils: boxes that are whole along that axis.

import (
	"context"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/weft-hpc/weft/fabric/comm"
)

type fft struct {
	field      share[float64]       // in pencils along z
	pencils    [3]share[complex128] // by axis; a real field needs only half the coefficients along z
	transposes [2]transpose[complex128]
	alongZ     *fourier.FFT
	along      [2]*fourier.CmplxFFT
	line       []complex128
}

func newFFT(team *comm.Team, size shape) (*fft, error) {
	f := &fft{alongZ: fourier.NewFFT(size[axisZ]), line: make([]complex128, max(size[axisX], size[axisY]))}
	half := shape{size[axisX], size[axisY], size[axisZ]/2 + 1}
	for axis := range f.pencils {
		d, err := divide(team, half, axis)
		if err != nil {
			return nil, err
		}
		f.pencils[axis] = newShare[complex128](d, d.boxOf(team.Rank()))
	}
	for axis := range f.along {
		f.along[axis] = fourier.NewCmplxFFT(size[axis])
		f.transposes[axis] = newTranspose(team, f.pencils[axis+1], f.pencils[axis])
	}
	d := division{size, f.pencils[axisZ].grid}
	f.field = newShare[float64](d, d.boxOf(team.Rank()))
	return f, nil
}

// spectrum is where forward leaves the coefficients, and where inverse takes them from.
func (f *fft) spectrum() share[complex128] { return f.pencils[axisX] }

func (f *fft) forward(ctx context.Context) error {
	f.eachLineAlongZ(func(cells []float64, coefficients []complex128) { f.alongZ.Coefficients(coefficients, cells) })
	for _, axis := range []int{axisY, axisX} {
		if err := f.transposes[axis].forward(ctx); err != nil {
			return err
		}
		if err := f.transformLines(axis, f.along[axis].Coefficients); err != nil {
			return err
		}
	}
	return nil
}

// inverse undoes forward, but for a factor of the number of cells.
func (f *fft) inverse(ctx context.Context) error {
	for _, axis := range []int{axisX, axisY} {
		if err := f.transformLines(axis, f.along[axis].Sequence); err != nil {
			return err
		}
		if err := f.transposes[axis].back(ctx); err != nil {
			return err
		}
	}
	f.eachLineAlongZ(func(cells []float64, coefficients []complex128) { f.alongZ.Sequence(cells, coefficients) })
	return nil
}

func (f *fft) eachLineAlongZ(transform func(cells []float64, coefficients []complex128)) {
	cells, coefficients := f.field, f.pencils[axisZ]
	for p := range cells.extent.face(axisZ).points() {
		transform(
			cells.cells[cells.extent.index(p):][:cells.field[axisZ]],
			coefficients.cells[coefficients.extent.index(p):][:coefficients.field[axisZ]])
	}
}

// transformLines transforms in place each line of the pencil along x or y.
func (f *fft) transformLines(axis int, transform func(dst, src []complex128) []complex128) error {
	pencil := f.pencils[axis]
	line, stride := f.line[:pencil.field[axis]], 1
	for _, side := range pencil.extent.size[axis+1:] {
		stride *= side
	}
	layout := comm.Strided(len(line), 1, stride)
	for p := range pencil.extent.face(axis).points() {
		from := pencil.cells[pencil.extent.index(p):]
		if err := comm.Pack(line, from, layout); err != nil {
			return err
		}
		if err := comm.Unpack(from, transform(line, line), layout); err != nil {
			return err
		}
	}
	return nil
}
