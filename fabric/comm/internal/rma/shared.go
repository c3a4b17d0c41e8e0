package rma

// A window's members on one host keep their arrays in one piece of memory, which the first of them
// makes and each of the others maps. It begins with their table of permits. A member that cannot
// map it keeps its array to itself, and it and the others reach each other by messages.

import (
	"os"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/permit"
)

// A hostMemory is that memory, and who has which part.
type hostMemory struct {
	fabric.Mapping
	members []int // their ranks, in order
	offsets []int // of their arrays
	size    int

	departures int // the offset of the count that LeaveTogether keeps
}

// arrayAlignment keeps short arrays out of each other's cache lines. A longer one begins a page,
// so that its owner's first touch decides where all of it lies.
const arrayAlignment = 128

// layOut places the arrays of the members that can share memory on a host.
func (w *Window) layOut(entries []entry, host uint64) *hostMemory {
	m := new(hostMemory)
	for rank, e := range entries {
		if e.canShare && e.host == host {
			m.members = append(m.members, rank)
		}
	}
	m.departures = permit.Size(len(m.members))
	m.size = m.departures + 8
	for _, rank := range m.members {
		alignment := arrayAlignment
		if w.size(rank) >= os.Getpagesize() {
			alignment = os.Getpagesize()
		}
		offset := datatype.MulAdd(1, m.size, alignment-1) &^ (alignment - 1)
		m.offsets = append(m.offsets, offset)
		m.size = datatype.MulAdd(1, offset, (w.size(rank)+7)&^7)
	}
	return m
}

// array returns the array of the member with an index on the host, or nil if it is empty.
func (m *hostMemory) array(index, size int) []byte {
	if size == 0 {
		return nil
	}
	return m.Bytes()[m.offsets[index]:][:size:size]
}

// seal is for when every member has had its chance to map the memory.
func (m *hostMemory) seal() {
	if shared, ok := m.Mapping.(fabric.Shared); ok {
		shared.Seal()
	}
}

// shareLocked puts this member's array in its host's memory, if it can.
func (w *Window) shareLocked(x *collective.Exchange, entries []entry) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.canShare }) {
		return
	}
	t := w.team
	own, mapper := entries[t.Rank()], t.Worker().Mapper()
	if !own.canShare || mapper == nil {
		exchangeKeys(x, nil)
		return
	}

	m := w.layOut(entries, own.host)
	var err error
	if first := m.members[0]; first == t.Rank() {
		err = m.create(x, mapper)
	} else if keys := exchangeKeys(x, nil); keys != nil && len(keys[first]) > 0 {
		x.WithoutLock(func() { err = m.attach(x, mapper, keys[first]) })
	}
	if err != nil {
		t.Job().Logger().Debug("a window is reached by messages", "team", t, "reason", err)
	}
	if m.Mapping == nil {
		return
	}
	index := slices.Index(m.members, t.Rank())
	w.shared, w.local = m, m.array(index, w.size(t.Rank()))
	w.permits = permit.New(m.Bytes(), len(m.members), index)
	w.own().array = w.permits.Array(index)
}

// create makes the memory, and gives the members its key, or an empty one after an error.
func (m *hostMemory) create(x *collective.Exchange, mapper fabric.Mapper) (err error) {
	var shared fabric.Shared
	x.WithoutLock(func() { shared, err = mapper.Share(m.size) })
	var key []byte
	if err == nil {
		m.Mapping, key = shared, shared.Key()
	}
	exchangeKeys(x, key)
	return err
}

func (m *hostMemory) attach(x *collective.Exchange, mapper fabric.Mapper, key []byte) error {
	mapping, err := mapper.Map(x.Context(), key)
	if err != nil {
		return err
	}
	if size := len(mapping.Bytes()); size < m.size {
		mapping.Close()
		return errs.Protocolf("the key is to %d bytes of %d", size, m.size)
	}
	m.Mapping = mapping
	return nil
}

// forgetFailed releases the locks and permits that a member held in the window's memory.
func (w *Window) forgetFailed(rank int) {
	if w.shared == nil {
		return
	}
	if index, onHost := slices.BinarySearch(w.shared.members, rank); onHost {
		w.permits.Forget(index)
	}
}
