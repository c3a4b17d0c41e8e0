package fallback_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/engine/shm"
)

// WEFT_SHM is for the fabrics of a vendor's library. Here the fabric's name decides.
func TestTheShmSettingChangesNoLink(t *testing.T) {
	if !shm.Supported {
		t.Skip("this system has no shm link")
	}
	for _, value := range []string{"0", "1"} {
		t.Setenv("WEFT_SHM", value)
		for name, link := range map[string]string{"shm": "shm", "fallback": "shm", "tcp": "tcp"} {
			err := comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
				err := comm.Barrier(ctx, world)
				assert.Equal(t, link, world.Job().Stats().Sent[0].Link, "%s with WEFT_SHM=%s", name, value)
				return err
			}, comm.WithFabric(name))
			require.NoError(t, err)
		}
	}
}
