// Package placement says which members of a team share a host.
//
// Hosts are numbered in the order of their lowest ranks. A member's index is its position
// among the members of its host, in rank order.
package placement

import "slices"

// A Map never changes. It takes constant memory if the ranks are dealt round the hosts in
// blocks of one length, which covers Slurm's block, cyclic and plane distributions.
type Map struct {
	size, hosts int
	block       int // the ranks that a host gets in its turn; zero if the tables below are used

	hostOf  []int32 // by rank
	members []int32 // the ranks, sorted by host and then by rank
	before  []int32 // where each host's ranks start in members, and where the last one's end
}

// OneHost returns the Map of members that are all on one host.
func OneHost(size int) *Map { return &Map{size: size, hosts: 1, block: size} }

// OnePerHost returns the Map of members that each have a host of their own.
func OnePerHost(size int) *Map { return &Map{size: size, hosts: size, block: 1} }

// New returns the Map of members that share a host where they have the same key.
func New[K comparable](keys []K) *Map {
	numbers, hostOf := map[K]int32{}, make([]int32, len(keys))
	for rank, key := range keys {
		if _, known := numbers[key]; !known {
			numbers[key] = int32(len(numbers))
		}
		hostOf[rank] = numbers[key]
	}
	if len(numbers) == 1 {
		return OneHost(len(keys))
	}
	m := &Map{size: len(keys), hosts: len(numbers), block: slices.Index(hostOf, 1)}
	for rank, host := range hostOf {
		if m.Host(rank) != int(host) {
			return newIrregular(hostOf, m.hosts)
		}
	}
	return m
}

func newIrregular(hostOf []int32, hosts int) *Map {
	m := &Map{size: len(hostOf), hosts: hosts, hostOf: hostOf, members: make([]int32, len(hostOf)), before: make([]int32, hosts+1)}
	for _, host := range hostOf {
		m.before[host+1]++
	}
	for host := range hosts {
		m.before[host+1] += m.before[host]
	}
	next := slices.Clone(m.before)
	for rank, host := range hostOf {
		m.members[next[host]] = int32(rank)
		next[host]++
	}
	return m
}

// Size returns the number of members.
func (m *Map) Size() int { return m.size }

// Hosts returns the number of hosts.
func (m *Map) Hosts() int { return m.hosts }

// Host returns a member's host.
func (m *Map) Host(rank int) int {
	if m.block == 0 {
		return int(m.hostOf[rank])
	}
	return rank / m.block % m.hosts
}

// Index returns a member's index.
func (m *Map) Index(rank int) int { return m.Below(m.Host(rank), rank) }

// Count returns how many members a host has.
func (m *Map) Count(host int) int { return m.Before(host+1) - m.Before(host) }

// Member returns the rank that has an index on a host.
func (m *Map) Member(host, index int) int {
	if m.block == 0 {
		return int(m.members[int(m.before[host])+index])
	}
	return (index/m.block*m.hosts+host)*m.block + index%m.block
}

// Below returns how many of a host's members have a lower rank than this one.
func (m *Map) Below(host, rank int) int {
	if m.block == 0 {
		n, _ := slices.BinarySearch(m.members[m.before[host]:m.before[host+1]], int32(rank))
		return n
	}
	cycle := m.block * m.hosts
	return rank/cycle*m.block + min(max(rank%cycle-host*m.block, 0), m.block)
}

// Before returns how many members the hosts before this one have. The host may be [Map.Hosts].
func (m *Map) Before(host int) int {
	if m.block == 0 {
		return int(m.before[host])
	}
	cycle := m.block * m.hosts
	return m.size/cycle*m.block*host + min(m.size%cycle, host*m.block)
}

// InEqualBlocks reports whether every host has as many members, with consecutive ranks.
func (m *Map) InEqualBlocks() bool { return m.block*m.hosts == m.size }
