package main

import (
	"cmp"
	"math"
	"slices"
)

// results holds every figure measured.
type results struct {
	rows  []row
	names []string // of the contestants, Weft first

	// samples is indexed by contestant and then by setup. Weft has one setup.
	samples map[row][][]series
}

func (res results) everySample() series {
	var all series
	for _, r := range res.rows {
		for _, setups := range res.samples[r] {
			all = append(all, slices.Concat(setups...)...)
		}
	}
	return all
}

// A core counts as shared if a fixed loop takes disturbedLoop times as long as usual. The loop takes 1.25
// to 2 times as long while the machine's host runs another guest on the core's other hardware thread.
const disturbedLoop = 1.15

// markDisturbed finds the samples that had a shared core. Each program has its own loop, whose usual
// time is taken as that which a tenth of its samples beat.
func (res results) markDisturbed() {
	for contestant := range res.names {
		var timed []*sample
		for _, r := range res.rows {
			for _, s := range res.samples[r][contestant] {
				for i := range s {
					if s[i].loop > 0 {
						timed = append(timed, &s[i])
					}
				}
			}
		}
		slices.SortFunc(timed, func(a, b *sample) int { return cmp.Compare(a.loop, b.loop) })
		for _, s := range timed {
			s.disturbed = s.loop > disturbedLoop*timed[len(timed)/10].loop
		}
	}
}

// A comparison is how a row stands at one speed. What is missing is NaN.
type comparison struct {
	row
	speed   speed
	figures []float64 // each contestant's median, in its best setup
	ratio   float64   // of Weft's figure to that of the rival that it does worst against
	rounds  int       // the fewest that Weft or any rival had at that speed
}

// compare sets Weft against its rivals, which are the peers that ran the row, or else its
// own figures in the row's baseline. If a rival has no sample at the speed, the best may be
// missing, so there is no ratio.
func (res results) compare(r row, at speed) comparison {
	ours := res.samples[r][0][0].at(at)
	c := comparison{row: r, speed: at, figures: []float64{ours.median()}, ratio: math.NaN(), rounds: len(ours)}
	var rivals []series
	for _, setups := range res.samples[r][1:] {
		best := r.bestSetup(setups, at)
		c.figures = append(c.figures, best.median())
		if len(slices.Concat(setups...)) > 0 {
			rivals = append(rivals, best)
		}
	}
	if i := slices.IndexFunc(res.rows, func(other row) bool { return other.String() == r.baseline() }); i >= 0 {
		rivals = append(rivals, res.samples[res.rows[i]][0][0].at(at))
	}
	for _, theirs := range rivals {
		c.rounds = min(c.rounds, len(theirs))
		if ratio := ours.over(theirs); math.IsNaN(c.ratio) || r.slowdown(ratio) > r.slowdown(c.ratio) {
			c.ratio = ratio
		}
	}
	if c.rounds == 0 {
		c.ratio = math.NaN()
	}
	return c
}

// bestSetup returns the samples, at one speed, of the setup whose median is best there.
func (r row) bestSetup(setups []series, at speed) series {
	if at == quiet { // the best setup may have none of these few, and another must not stand in for it
		return r.bestSetup(setups, near).at(quiet)
	}
	var best series
	for _, s := range setups {
		s = s.at(at)
		if len(best) == 0 || r.slowdown(s.median()/best.median()) < 1 {
			best = s
		}
	}
	return best
}

// commonSpeed returns the speed at which the rows have more rounds, or mixed if they have
// none at either.
func (res results) commonSpeed(rows ...row) speed {
	common, most := mixed, 0
	for _, at := range []speed{far, near} {
		rounds := 0
		for _, r := range rows {
			rounds += res.compare(r, at).rounds
		}
		if rounds > most {
			common, most = at, rounds
		}
	}
	return common
}

// comparisons compares every row at the speeds, or if none are given, at the row's common
// one. The figure that depends most on the speed, the latency of 8 B on shm, then has both.
func (res results) comparisons(speeds []speed) []comparison {
	var all []comparison
	for _, r := range res.rows {
		wanted := speeds
		switch common := res.commonSpeed(r); {
		case r.timed:
			wanted = []speed{mixed}
		case speeds != nil:
		case common != mixed && r == sized(pair("shm"), "latency", 8):
			wanted = []speed{near, far}
		default:
			wanted = []speed{common}
		}
		for _, at := range wanted {
			all = append(all, res.compare(r, at))
		}
	}
	return all
}

// A setup is not run again for a row once another of its contestant's has been this much
// faster, over this many rounds of one speed.
const outrunFactor, outrunRounds = 1.25, 2

// outrun reports whether an entry has no prospect of being its contestant's best.
func (res results) outrun(r row, e entry) bool {
	setups := res.samples[r][e.contestant]
	speeds := []speed{near, far}
	if r.timed {
		speeds = []speed{mixed}
	}
	beaten := false
	for _, at := range speeds {
		own, best := setups[e.setup].at(at), r.bestSetup(setups, at)
		if min(len(own), len(best)) < outrunRounds {
			continue
		}
		if r.slowdown(own.over(best)) < outrunFactor {
			return false
		}
		beaten = true
	}
	return beaten
}
