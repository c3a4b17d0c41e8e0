package pmi

import (
	"regexp"
	"strconv"
)

// MappingKey is the key under which a launcher says which ranks share a host.
const MappingKey = "PMI_process_mapping"

var (
	mappingSyntax = regexp.MustCompile(`^\(vector(,\(\d{1,9},\d{1,9},\d{1,9}\))+\)$`)
	blockSyntax   = regexp.MustCompile(`(\d+),(\d+),(\d+)`)
)

// LocalSize returns how many ranks share the host of rank, or zero if mapping
// does not say.
//
// A mapping such as (vector,(0,3,8),(3,1,2)) is a list of blocks: the first
// host, the number of hosts, and the consecutive ranks on each. The list repeats
// until every rank is placed.
func LocalSize(mapping string, rank, size int) int {
	if !mappingSyntax.MatchString(mapping) || rank < 0 || rank >= size {
		return 0
	}
	type block struct{ first, hosts, each int }
	var blocks []block
	for _, m := range blockSyntax.FindAllStringSubmatch(mapping, -1) {
		// The syntax admits only numbers that fit.
		first, _ := strconv.Atoi(m[1])
		hosts, _ := strconv.Atoi(m[2])
		each, _ := strconv.Atoi(m[3])
		if hosts == 0 || each == 0 {
			return 0
		}
		blocks = append(blocks, block{first, hosts, each})
	}

	ranksOn := map[int]int{}
	mine := 0
	for placed := 0; placed < size; {
		for _, b := range blocks {
			for host := b.first; host < b.first+b.hosts && placed < size; host++ {
				n := min(b.each, size-placed)
				if placed <= rank && rank < placed+n {
					mine = host
				}
				ranksOn[host] += n
				placed += n
			}
		}
	}
	return ranksOn[mine]
}
