package bench

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTable(t *testing.T) {
	var out strings.Builder
	table := Table{W: &out}
	first, second := Benchmark{Name: "a", About: "one", Unit: "µs"}, Benchmark{Name: "b", About: "two", Unit: "M/s"}
	table.Add(first, Figure{Bytes: 8, Value: 0.09876})
	table.Add(first, Figure{Bytes: 4 << 20, Value: 1234.6})
	table.Add(second, Figure{Bytes: 8, Goroutines: 64, Value: 16})
	assert.Equal(t, `
# a: one
# size                            µs
8 B                           0.0988
4 MiB                           1235

# b: two
# size                           M/s
8 B × 64                        16.0
`, out.String())
}
