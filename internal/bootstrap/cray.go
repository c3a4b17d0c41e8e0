package bootstrap

import (
	"os"

	"github.com/weft-hpc/weft/internal/settings"
)

// slurmInteractiveStep is the SLURM_STEP_ID of the shell that salloc starts. Like a
// batch script, it gets no network credentials.
const slurmInteractiveStep = "4294967290"

// hasUGNI says that the program was built with the tag ugni.
var hasUGNI bool

// needsLibrary reports whether a task of l should join through Cray's PMI library.
func needsLibrary(l launcher) bool {
	onCray := isSet("ALPS_APP_PE") || isSet("PALS_RANKID")
	switch {
	case openLibrary == nil || !onCray || !l.crayPMI:
		return false
	case l.size == "SLURM_STEP_NUM_TASKS" && os.Getenv("SLURM_STEP_ID") == slurmInteractiveStep:
		return false
	case isSet("WEFT_RANK") || isSet("WEFT_SIZE"):
		return false // the user describes a job that need not be the launcher's
	case l.hasOneTask() || wantsTCPStore():
		// The job can form without the library.
		return lacksCredentials()
	}
	return true
}

// lacksCredentials reports whether the ugni fabric will fail unless Cray's PMI
// library starts first. Under Slurm on an XC, it is that library that puts the
// job's network credentials in the environment.
func lacksCredentials() bool {
	set, err := settings.Load()
	usesUGNI := hasUGNI && err == nil && (set.Fabric == "" || set.Fabric == "ugni")
	return usesUGNI && isSet("ALPS_APP_PE") && !isSet("PMI_GNI_COOKIE")
}
