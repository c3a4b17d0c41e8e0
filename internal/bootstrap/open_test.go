package bootstrap_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

func TestOpenWithoutPMI(t *testing.T) {
	const (
		batch = "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0 "
		one   = batch + "SLURM_STEP_NUM_TASKS=1 "
		four  = batch + "SLURM_STEP_NUM_TASKS=4 "
	)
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
		"SLURM_STEP_NUM_TASKS=4 PMI_SIZE=1":  "",
		"PMIX_RANK=0":                        "PMIx",
		"PALS_RANKID=1":                      "PALS does",
		"PALS_RANKID=0 PMI_SIZE=1":           "",
		"ALPS_APP_PE=0":                      "aprun",

		// Slurm on a Cray EX. The third is "srun --mpi=none" in a step of one task.
		one + "PALS_RANKID=0 PMI_SIZE=1":     "",
		four + "PALS_RANKID=0 PMI_SIZE=4":    "--mpi=pmi2",
		four + "PALS_RANKID=0 PMI_SIZE=1":    "--mpi=pmi2",
		one + "PALS_RANKID=0 PMI_SIZE=4":     "PMI_FD",
		batch + "PALS_RANKID=0 PALS_DEPTH=1": "PALS does",

		// Slurm on a Cray XC.
		batch + "ALPS_APP_PE=0":                  "",
		one + "ALPS_APP_PE=0":                    "",
		four + "ALPS_APP_PE=0":                   "--mpi=pmi2",
		batch + "ALPS_APP_PE=1":                  "aprun",
		batch + "ALPS_APP_PE=0 ALPS_APP_DEPTH=1": "aprun",

		"FLUX_URI=local:///run/flux":                     "",
		"FLUX_JOB_SIZE=1 FLUX_TASK_RANK=0":               "",
		"FLUX_JOB_SIZE=1 FLUX_TASK_RANK=0 PALS_RANKID=0": "",
		"FLUX_JOB_SIZE=2 FLUX_TASK_RANK=0":               "-o pmi=simple",
		one + "FLUX_JOB_SIZE=2 FLUX_TASK_RANK=0":         "-o pmi=simple",
		four + "FLUX_JOB_SIZE=1 FLUX_TASK_RANK=0":        "",
		"FLUX_JOB_SIZE=2 FLUX_TASK_RANK=1 PMI_SIZE=2":    "child of a rank",
		"FLUX_JOB_SIZE=2 WEFT_RANK=0 WEFT_SIZE=1":        "",
		"RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a":      "torchrun",
		batch + "RANK=0 WORLD_SIZE=4":                    "", // exported by a batch script
		four + "RANK=0 WORLD_SIZE=1":                     "--mpi=pmi2",
		"JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=2":      "jsrun",
		"MP_CHILD=1 MP_PROCS=2":                          "poe",
		"MP_PROCS=2":                                     "",
		"PBS_JOBID=7 PBS_NP=4 LSB_JOBID=7 NSLOTS=4":      "",
	} {
		if bootstrap.HasLibrary() && (strings.Contains(env, "PALS_") || strings.Contains(env, "ALPS_")) {
			continue // the TestLibraryIsChosen tests have these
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
