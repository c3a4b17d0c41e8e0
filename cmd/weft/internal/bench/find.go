package bench

import (
	"fmt"
	"slices"
	"strings"
)

// Find returns the benchmarks in a comma-separated list. An item is a name, which for
// a reduction may end in "/int64", and then perhaps a colon and a size or a range.
func Find(list string) ([]Benchmark, error) {
	var found []Benchmark
	for item := range strings.SplitSeq(list, ",") {
		name, sizes, hasSizes := strings.Cut(item, ":")
		b, err := named(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if hasSizes {
			b.asked, err = ParseSizes(sizes)
			if err != nil {
				return nil, fmt.Errorf("benchmark %s: %w", b.Name, err)
			}
		}
		found = append(found, b)
	}
	return found, nil
}

const int64Suffix = "/int64"

func named(name string) (Benchmark, error) {
	plain, ofInt64 := strings.CutSuffix(strings.ToLower(name), int64Suffix)
	i := slices.IndexFunc(All, func(b Benchmark) bool { return b.Name == plain })
	if i < 0 {
		var names []string
		for _, b := range All {
			names = append(names, b.Name)
		}
		return Benchmark{}, fmt.Errorf("no benchmark %q: there are %s", name, strings.Join(names, ", "))
	}
	b := All[i]
	if !ofInt64 {
		return b, nil
	}
	if b.runInt64 == nil {
		return Benchmark{}, fmt.Errorf("no benchmark %q: %s has no form for int64", name, b.Name)
	}
	b.Name += int64Suffix
	b.About = strings.Replace(b.About, "float64", "int64", 1)
	b.run = b.runInt64
	return b, nil
}
