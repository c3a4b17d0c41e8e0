package bootstrap_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

func TestOpenWithoutPMI(t *testing.T) {
	for env, advice := range map[string]string{
		"":                              "",
		"SLURM_JOB_ID=7 SLURM_NTASKS=4": "",
		"SLURM_STEP_NUM_TASKS=1":        "",
		"PMI_SIZE=1":                    "",

		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0": "",
		"OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0": "Open MPI",
		"SLURM_STEP_NUM_TASKS=4":             "--mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0": "--mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=1 PMI_SIZE=4":  "PMI_FD",
		"PMIX_RANK=0":                        "PMIx",
		"PALS_RANKID=1":                      "PALS",
		"ALPS_APP_PE=0":                      "aprun",
	} {
		if bootstrap.HasLibrary() && (advice == "PALS" || advice == "aprun") {
			continue // TestLibraryIsChosenUnderAprun has these
		}
		if bootstrap.HasPMIx() && advice != "" && strings.Contains(env, "PMIX_RANK") {
			advice = "child of a rank"
		}
		t.Run(env, func(t *testing.T) {
			for pair := range strings.FieldsSeq(env) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			assert.Equal(t, advice != "", bootstrap.Launched())
			s, err := bootstrap.Open(t.Context())
			if advice != "" {
				assert.ErrorContains(t, err, advice)
			} else if assert.NoError(t, err) {
				exercise(t, s, "", 1)
			}
		})
	}
}
