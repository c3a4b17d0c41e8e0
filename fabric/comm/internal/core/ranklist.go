package core

// Lists of ranks, as control messages carry them: four bytes each, ascending.

import "encoding/binary"

// AppendRanks encodes an ascending list of ranks.
func AppendRanks(payload []byte, ranks []int) []byte {
	for _, rank := range ranks {
		payload = binary.LittleEndian.AppendUint32(payload, uint32(rank))
	}
	return payload
}

// DecodeRanks reports false unless it is given an ascending list of the team's ranks.
func (t *Team) DecodeRanks(payload []byte) (ranks []int, ok bool) {
	for last := -1; len(payload) >= 4; payload = payload[4:] {
		rank := int(binary.LittleEndian.Uint32(payload))
		if rank <= last || !t.Has(rank) {
			return nil, false
		}
		ranks, last = append(ranks, rank), rank
	}
	return ranks, len(payload) == 0
}
