package collective

// Shrink gathers a record from each living member, by an agreement that survives deaths. Those who
// have given one are the new team.

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
)

// A survivor is that record. The name that the member has given follows it.
type survivor struct {
	id       core.TeamID // the team's, should this member be its rank 0
	host     uint64
	options  Options
	rank     int32 // in the parent
	nameSize uint32
	context  uint16 // or ControlContext, if the member has none left
}

// madeByShrink is the creation of a team that every living member has, whatever its parent's collectives do.
var madeByShrink = creation{parent: math.MaxUint64}

// Shrink implements comm.Team.Shrink. Refusal is why its options are refused, if they are.
func Shrink(ctx context.Context, parent *core.Team, choice Choice, refusal error) (*core.Team, error) {
	const name = "shrink"
	j := parent.Job()
	if j == nil {
		return nil, parent.Wrap(name, errs.ErrNilTeam)
	}
	j.Worker().Lock()
	defer j.Worker().Unlock()
	if err := cmp.Or(refusal, recovery.CheckCallLocked(ctx, parent)); err != nil {
		return nil, parent.Wrap(name, err)
	}
	own := survivor{
		id: j.NewTeamIDLocked(), host: j.Host(), options: choice.orSettings(j),
		rank: int32(parent.Rank()), nameSize: uint32(len(choice.Name)), context: core.ControlContext,
	}
	child := j.ReserveTeamLocked()
	if child != nil {
		own.context = child.Context()
	}
	record := slices.Concat(datatype.ValueBytes(&own), []byte(choice.Name))
	err := recovery.GatherLocked(ctx, parent, name, record, func(records []byte, err error, interrupted bool) error {
		if err == nil {
			err = stateKey.Get(parent).formSurvivors(child, records)
		}
		switch {
		case err != nil && child != nil:
			child.FreeContextLocked(core.ReuseLast)
		case err == nil && interrupted: // the program will never have the team, so nobody must wait for it there
			child.RevokeLocked()
			stateKey.Get(child).retire()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return child, nil
}

// formSurvivors opens the child, which is nil if this member had no context for it.
func (s *teamState) formSurvivors(child *core.Team, records []byte) error {
	survivors, name, err := s.decodeSurvivors(records)
	if err != nil {
		return err
	}
	jobRanks, contexts, hosts := make([]int, len(survivors)), make([]uint16, len(survivors)), make([]uint64, len(survivors))
	options := survivors[0].options
	for i, e := range survivors {
		if e.context == core.ControlContext {
			return errNoContext(int(e.rank))
		}
		if err := s.checkContext(int(e.rank), e.context); err != nil {
			return err
		}
		jobRanks[i], contexts[i], hosts[i], options = s.team.JobRank(int(e.rank)), e.context, e.host, options.with(e.options)
	}
	members := rankmap.New(jobRanks)
	s.shrunk = true
	s.feature.narrowSurvivors(s.team, members)
	child.SetName(name)
	s.feature.attach(child, madeByShrink, len(survivors), placement.New(hosts), options)
	child.FormLocked(survivors[0].id, members, contexts)
	s.worker.Counters.Splits++
	s.logChild(child, "shrink")
	return nil
}

// decodeSurvivors returns the records, among them this member's, and the first name that they have.
func (s *teamState) decodeSurvivors(records []byte) (survivors []survivor, name string, err error) {
	last, included := -1, false
	for len(records) > 0 {
		var e survivor
		size := copy(datatype.ValueBytes(&e), records)
		rank := int(e.rank)
		if size < datatype.Size[survivor]() || int(e.nameSize) > len(records)-size || rank <= last || !s.team.Has(rank) {
			return nil, "", errs.Protocolf("the survivors' records are malformed")
		}
		name = cmp.Or(name, string(records[size:][:e.nameSize]))
		records = records[size+int(e.nameSize):]
		survivors, last, included = append(survivors, e), rank, included || rank == s.team.Rank()
	}
	if !included {
		return nil, "", errs.Protocolf("the survivors' records lack this member's")
	}
	return survivors, name, nil
}
