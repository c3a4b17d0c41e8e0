package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// invented has figures whose median ratio is not the ratio of their medians.
func invented() results {
	shm, tcp := job{fabric: "shm", ranks: 2}, job{fabric: "tcp", ranks: 2}
	rows := []row{
		sized(shm, "latency", 8, atMost(1)),
		sized(shm, "bandwidth", mib, atLeast(1.5)),
		sized(tcp, "rate", 8, atLeast(10)),
		{shm, "CPU", "blocked", 0, target{bound: 1, absolute: true}},
		{shm, "idle", "idle", 8, target{bound: 1.2, against: "shm latency, 8 B"}},
	}
	return results{rows: rows, names: []string{"Weft", "A", "B"}, samples: map[row][][]float64{
		rows[0]: {{1, 2, 9}, {2, 8, 10}, {4, 4, 3}},
		rows[1]: {{8, 8, 8}, {10, 1, 1}, {1, 10, 10}},
		rows[2]: {{5, 5, 5}, nil, nil},
		rows[3]: {{2, 2, 2}, {100, 100, 100}, nil},
		rows[4]: {{3, 6, 9}, nil, nil},
	}}
}

func TestTable(t *testing.T) {
	var out strings.Builder
	invented().write(&out)
	assert.Equal(t, `
| Fabric | Figure           |      Weft |         A |         B |  Ratio | Target |    Met |
| ------ | ---------------- | --------: | --------: | --------: | -----: | -----: | -----: |
| shm    | latency, 8 B     |   2.00 µs |   8.00 µs |   4.00 µs |  0.500 |    ≤ 1 |    yes |
| shm    | bandwidth, 1 MiB | 8.00 GB/s | 1.00 GB/s | 10.0 GB/s |  0.800 |  ≥ 1.5 | **no** |
| tcp    | rate, 8 B        |  5.00 M/s |         – |         – |      – |   ≥ 10 |      – |
| shm    | CPU              |    2.00 % |     100 % |         – | 0.0200 |  ≤ 1 % | **no** |
| shm    | idle             |   6.00 µs |         – |         – |   3.00 |  ≤ 1.2 | **no** |
`, "\n"+out.String())
}

func TestWorst(t *testing.T) {
	var out strings.Builder
	res := invented()
	res.rows = res.rows[:4]
	res.writeWorst(&out)
	assert.Contains(t, out.String(), "shm bandwidth, 1 MiB, where Weft takes 1.25 times as long")
}

func TestMedianOfAnEvenCount(t *testing.T) {
	assert.Equal(t, 3.0, median([]float64{9, 2, 1, 4}))
}
