package collective

import (
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// UndoDup leaves this member as if the Dup that made child had failed at the last moment.
func UndoDup(parent, child *core.Team) {
	parent.Worker().Lock()
	defer parent.Worker().Unlock()
	child.GiveUpLocked(parent)
	stateKey.Get(parent).fail(stateKey.Get(child).creation.seq, Dup, errors.New("the test says so"))
}
