package main

// The concentration c runs from -1, which is one metal, to 1, the other. With L for the Laplacian,
//
//	dc/dt = Lμ, where μ = c³ - c - Lc.
//
// Explicit steps would have to be tiny, so a step of 1 adds the δ that solves
//
//	(1 - stabiliser·L + L²) δ = Lμ.
//
// The right side comes from the stencil. The left is diagonal in the Fourier basis.

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/weft-hpc/weft/fabric/comm"
)

// stabiliser is large enough for the free energy to fall at every step.
const stabiliser = 2

// weights are those of the isotropic 27-point Laplacian: of the cell itself, and of a neighbour
// across a face, an edge and a corner.
var weights = [4]float64{-128. / 30, 14. / 30, 3. / 30, 1. / 30}

// A tap is one term of the stencil.
type tap struct {
	direction point
	offset    int // in an array of a block with its halo
	weight    float64
}

// A solver is one rank's part of the simulation.
type solver struct {
	team          *comm.Team
	block         box
	c, mu, change share[float64] // each is the block with its halo
	cHalo, muHalo halo
	stencil       []tap

	fft             *fft
	cToPencils      transpose[float64]
	changeToPencils transpose[float64]
	gains           []float64 // by which the solve multiplies each of this rank's coefficients
}

func newSolver(team *comm.Team, size shape) (*solver, error) {
	blocks, err := divide(team, size)
	if err != nil {
		return nil, err
	}
	s := &solver{team: team, block: blocks.boxOf(team.Rank())}
	extent := s.block.withHalo()
	s.c, s.mu, s.change = newShare[float64](blocks, extent), newShare[float64](blocks, extent), newShare[float64](blocks, extent)
	s.cHalo, s.muHalo = newHalo(team, blocks, s.c.cells), newHalo(team, blocks, s.mu.cells)
	for d := range directions.points() {
		axes := d[axisX]*d[axisX] + d[axisY]*d[axisY] + d[axisZ]*d[axisZ]
		s.stencil = append(s.stencil, tap{d, extent.index(d) - extent.index(point{}), weights[axes]})
	}

	s.fft, err = newFFT(team, size)
	if err != nil {
		return nil, err
	}
	s.cToPencils, s.changeToPencils = newTranspose(team, s.c, s.fft.field), newTranspose(team, s.change, s.fft.field)
	for wave := range s.fft.spectrum().extent.points() {
		l := s.eigenvalue(wave)
		s.gains = append(s.gains, 1/(1-stabiliser*l+l*l)/float64(size.cells()))
	}
	return s, nil
}

// eigenvalue returns what the Laplacian multiplies a Fourier mode by.
func (s *solver) eigenvalue(wave point) (sum float64) {
	for _, t := range s.stencil {
		turns := 0.0
		for axis, d := range t.direction {
			turns += float64(d*wave[axis]) / float64(s.c.field[axis])
		}
		sum += t.weight * math.Cos(2*math.Pi*turns)
	}
	return sum
}

// mix starts from an even mixture, with noise that depends on a cell's place alone.
func (s *solver) mix() {
	whole := box{size: s.c.field}
	for p := range s.block.points() {
		noise := rand.New(rand.NewPCG(uint64(whole.index(p)), 0))
		s.c.cells[s.c.extent.index(p)] = 0.1 * (2*noise.Float64() - 1)
	}
}

// indexes yields that of each of the block's own cells, in its arrays.
func (s *solver) indexes(yield func(int) bool) {
	for start, length := range s.block.layoutIn(s.c.extent).Runs() {
		for i := range length {
			if !yield(start + i) {
				return
			}
		}
	}
}

func (s *solver) laplacian(array []float64, i int) (sum float64) {
	for _, t := range s.stencil {
		sum += t.weight * array[i+t.offset]
	}
	return sum
}

func (s *solver) step(ctx context.Context) error {
	c, mu, change := s.c.cells, s.mu.cells, s.change.cells
	if err := s.cHalo.exchange(ctx); err != nil {
		return err
	}
	for i := range s.indexes {
		mu[i] = c[i]*c[i]*c[i] - c[i] - s.laplacian(c, i)
	}
	if err := s.muHalo.exchange(ctx); err != nil {
		return err
	}
	for i := range s.indexes {
		change[i] = s.laplacian(mu, i)
	}
	if err := s.solve(ctx); err != nil {
		return err
	}
	for i := range s.indexes {
		c[i] += change[i]
	}
	return nil
}

// solve replaces the right side, which is in s.change, with δ.
func (s *solver) solve(ctx context.Context) error {
	if err := s.changeToPencils.forward(ctx); err != nil {
		return err
	}
	if err := s.fft.forward(ctx); err != nil {
		return err
	}
	coefficients := s.fft.spectrum().cells
	for i, gain := range s.gains {
		coefficients[i] *= complex(gain, 0)
	}
	if err := s.fft.inverse(ctx); err != nil {
		return err
	}
	return s.changeToPencils.back(ctx)
}

// extremes returns the least and greatest concentrations in the whole field. Unlike a sum, they
// have the same bits on any number of ranks.
func (s *solver) extremes(ctx context.Context) (low, high float64, err error) {
	low, high = math.Inf(1), math.Inf(-1)
	for i := range s.indexes {
		low, high = min(low, s.c.cells[i]), max(high, s.c.cells[i])
	}
	both := []float64{-low, high}
	err = comm.Allreduce(ctx, s.team, both, both, comm.Max)
	return -both[0], both[1], err
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
