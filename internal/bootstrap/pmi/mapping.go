package pmi

import (
	"strconv"
	"strings"
)

// MappingKey is the key under which a launcher says which ranks share a host.
const MappingKey = "PMI_process_mapping"

// MaxMapping returns a length that the mapping of a job of this size does not
// exceed. At worst, each rank is a block.
func MaxMapping(size int) int { return len("(vector)") + size*len(",(9999999,1,1)") }

// A block of a mapping places consecutive ranks on a run of hosts. Its numbers fit
// 31 bits, so no product of two overflows.
type block struct {
	first, hosts int64 // the first host, and the number of hosts
	each         int64 // the ranks on each
}

// parseMapping returns the blocks of a mapping such as (vector,(0,3,8),(3,1,2)),
// or nil if it is malformed or cut short.
func parseMapping(mapping string) []block {
	list, begins := strings.CutPrefix(mapping, "(vector,(")
	list, ends := strings.CutSuffix(list, "))")
	if !begins || !ends {
		return nil
	}
	var blocks []block
	for triple := range strings.SplitSeq(list, "),(") {
		numbers := make([]int64, 0, 3)
		for field := range strings.SplitSeq(triple, ",") {
			n, err := strconv.ParseUint(field, 10, 31)
			if err != nil {
				return nil
			}
			numbers = append(numbers, int64(n))
		}
		if len(numbers) != 3 || numbers[1] == 0 || numbers[2] == 0 {
			return nil
		}
		blocks = append(blocks, block{first: numbers[0], hosts: numbers[1], each: numbers[2]})
	}
	return blocks
}

// LocalSize returns how many ranks share the host of rank, or zero if mapping
// does not say. Its time is linear in the length of mapping.
func LocalSize(mapping string, rank, size int) int {
	blocks := parseMapping(mapping)
	if blocks == nil || rank < 0 || rank >= size {
		return 0
	}
	// The list of blocks repeats until every rank is placed.
	var period int64
	for i, b := range blocks {
		period += b.hosts * b.each
		if period >= int64(size) {
			blocks = blocks[:i+1]
			break
		}
	}
	host := hostOf(blocks, int64(rank)%period)
	repeats, rest := int64(size)/period, int64(size)%period
	return int(repeats*ranksOn(blocks, host, period) + ranksOn(blocks, host, rest))
}

// hostOf returns the host of a rank that one pass over the blocks places.
func hostOf(blocks []block, rank int64) int64 {
	for rank >= blocks[0].hosts*blocks[0].each {
		rank -= blocks[0].hosts * blocks[0].each
		blocks = blocks[1:]
	}
	return blocks[0].first + rank/blocks[0].each
}

// ranksOn returns how many of the first n ranks one pass over the blocks puts on
// a host.
func ranksOn(blocks []block, host, n int64) int64 {
	var count, placed int64
	for _, b := range blocks {
		if b.first <= host && host < b.first+b.hosts {
			firstRank := placed + (host-b.first)*b.each
			count += max(0, min(b.each, n-firstRank))
		}
		placed += b.hosts * b.each
	}
	return count
}
