package comm_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/proctest"
)

func TestAFabricEncryptsOrRefusesToStart(t *testing.T) {
	t.Setenv("WEFT_ENCRYPT", "1")
	eachFabric(t, fabrics(), func(t *testing.T, name string) {
		err := tryLocal(t, name, 2, comm.Barrier)
		if backend.Encrypts(name) {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "this fabric cannot encrypt")
		}
	})
}

// A renamed fabric passes for one that Weft does not know.
type renamed struct {
	fabric.Fabric
	name string
}

func (f renamed) Info() fabric.Info {
	info := f.Fabric.Info()
	info.Name = f.name
	return info
}

func TestAnOutsideFabricIsNotTrustedToEncrypt(t *testing.T) {
	t.Setenv("WEFT_ENCRYPT", "1")
	run := func(name string) error {
		open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
			f, err := fallback.Open(ctx, cfg)
			return renamed{f, name}, err
		}
		return tryLocal(t, "tcp", 1, func(context.Context, *comm.Team) error { return nil }, comm.WithOpener(open))
	}
	assert.NoError(t, run("tcp"))
	assert.ErrorContains(t, run("pigeon"), "this fabric cannot encrypt")
}

// Whoever writes a fabric over sockets may well call it "tcp".
func TestAFabricsNameDoesNotShowThatItEncrypts(t *testing.T) {
	t.Setenv("WEFT_ENCRYPT", "1")
	open := func(_ context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		t.Setenv("WEFT_ENCRYPT", "0")
		return fallback.Open(t.Context(), cfg)
	}
	_, err := comm.Init(t.Context(), comm.WithFabric("tcp"), comm.WithOpener(open))
	assert.ErrorContains(t, err, "this fabric cannot encrypt")
}

func TestRanksMustAgreeToEncrypt(t *testing.T) {
	for _, odd := range []string{"0", "1"} {
		t.Run(odd, func(t *testing.T) {
			if !proctest.IsRank() {
				r := proctest.Try(t, 2, proctest.Options{KeepGoing: true})
				assert.NotZero(t, r.Status)
				assert.Contains(t, r.Stdout, "only one of ranks 0 and 1 has WEFT_ENCRYPT=1")
				assert.NotContains(t, r.Stdout, "--- PASS")
				return
			}
			if os.Getenv("PMI_RANK") == odd {
				t.Setenv("WEFT_ENCRYPT", "1")
			}
			_, err := comm.Init(t.Context(), comm.WithFabric("tcp"))
			require.NoError(t, err)
		})
	}
}
