package bootstrap

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/settings"
)

func setenv(t *testing.T, pairs string) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestRankAndSize(t *testing.T) {
	const srun = " SLURM_JOB_ID=9 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6"
	for env, want := range map[string][2]int{
		srun:                                                   {5, 6},
		"WEFT_RANK=1 WEFT_SIZE=2" + srun:                       {1, 2},
		"WEFT_SIZE=8" + srun:                                   {5, 8},
		"RANK=2 WORLD_SIZE=3" + srun:                           {2, 3},
		"RANK=captain" + srun:                                  {5, 6},
		"PALS_RANKID=3 WEFT_SIZE=4":                            {3, 4},
		"PALS_RANKID=3 PMI_SIZE=4":                             {3, 4},
		"ALPS_APP_PE=3 WEFT_SIZE=4":                            {3, 4},
		"PALS_RANKID=0 PMI_SIZE=1" + srun:                      {5, 6}, // left by an outer step
		"PALS_RANKID=3 PALS_DEPTH=1 WEFT_SIZE=4" + srun:        {3, 4},
		"SLURM_JOB_ID=9 SLURM_PROCID=0 ALPS_APP_PE=0":          {0, 1},
		"FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2" + srun:              {1, 2},
		"JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=2":            {1, 2},
		"MP_CHILD=1 MP_PROCS=2":                                {1, 2},
		"WEFT_SIZE=1":                                          {0, 1},
		"SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=4":         {0, 1},
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=7" + srun: {0, 7},
	} {
		t.Run(env, func(t *testing.T) {
			setenv(t, "WEFT_ADDR=127.0.0.1:7400 "+env)
			set, err := settings.Load()
			require.NoError(t, err)
			rank, size, err := rankAndSize(set)
			require.NoError(t, err)
			assert.Equal(t, want, [2]int{rank, size})
		})
	}
}

// Each of these fails before it uses the network.
func TestIncompleteTCPStoreSaysWhatToSet(t *testing.T) {
	const addr, placed = "WEFT_ADDR=127.0.0.1:7400 ", "WEFT_RANK=0 WEFT_SIZE=2 "
	for env, advice := range map[string]string{
		addr:                                   "set WEFT_RANK",
		addr + "PALS_RANKID=1":                 "set WEFT_SIZE",
		addr + "WEFT_RANK=2 WEFT_SIZE=2":       "count from 0",
		addr + "WEFT_RANK=0 WEFT_SIZE=5000000": "at most",
		addr + "RANK=x WORLD_SIZE=2":           `RANK="x"`,
		addr + placed:                          "set WEFT_SECRET or WEFT_SECRET_FILE",
		addr + placed + "WEFT_SECRET=a WEFT_SECRET_FILE=b": "unset one",
		placed:                     "WEFT_ADDR is not set",
		placed + "WEFT_ADDR=node0": "a port",
	} {
		t.Run(env, func(t *testing.T) {
			setenv(t, env)
			assert.True(t, Launched())
			_, err := Open(t.Context())
			assert.ErrorContains(t, err, advice)
		})
	}
}

func TestSecretFile(t *testing.T) {
	set := settings.Settings{SecretFile: filepath.Join(t.TempDir(), "secret")}
	_, err := userSecret(set)
	assert.ErrorIs(t, err, os.ErrNotExist)

	read := func(text string) ([]byte, error) {
		require.NoError(t, os.WriteFile(set.SecretFile, []byte(text), 0o600))
		return userSecret(set)
	}
	secret, err := read("Open Sesame\r\n")
	require.NoError(t, err)
	assert.Equal(t, "Open Sesame", string(secret))
	_, err = read("\n")
	assert.ErrorContains(t, err, "empty")
	_, err = read(strings.Repeat("x", maxSecretFile+1))
	assert.ErrorContains(t, err, "more than 65536 bytes")
}

func TestTooLargeAJobIsRefusedAtOnce(t *testing.T) {
	t.Setenv("WEFT_ADDR", "localhost:7400")
	t.Setenv("WEFT_RANK", "0")
	t.Setenv("WEFT_SIZE", "4194304")
	_, err := chooseTCPStore()
	assert.ErrorContains(t, err, "at most 4194303")
	_, err = join(t.Context(), nil, Identity{Size: 4194304})
	assert.ErrorContains(t, err, "at most 4194303")
}
