package bench

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/internal/settings"
)

// maxSize keeps a slip such as 64G for 64M from exhausting the host's memory.
const maxSize = 1 << 30

// ParseSizes parses a comma-separated list of sizes, such as "8,64K,1M-64M". A
// range doubles from its first size as far as its last.
func ParseSizes(list string) ([]int, error) {
	var sizes []int
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := settings.ParseSize(from)
		last, lastErr := settings.ParseSize(to)
		switch err := cmp.Or(firstErr, lastErr); {
		case err != nil:
			return nil, fmt.Errorf("%q: %w", item, err)
		case last > maxSize:
			return nil, fmt.Errorf("%q: want a size of at most %s", item, FormatSize(maxSize))
		case first > last:
			return nil, fmt.Errorf("%q: want the smaller size first", item)
		}
		for n := first; ; n = max(1, 2*n) {
			sizes = append(sizes, n)
			if n == last || 2*n > last {
				break
			}
		}
	}
	return sizes, nil
}

// FormatSize gives n bytes in the largest unit that divides it.
func FormatSize(n int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for n > 0 && n%1024 == 0 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprint(n, " ", units[0])
}
