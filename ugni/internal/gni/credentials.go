//go:build ugni && linux && cgo

package gni

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// credentials are what the launcher gives a job so that it may use the network.
type credentials struct {
	ptag   uint8
	cookie uint32
	device uint32
}

func readCredentials(getenv func(name string) string) (credentials, error) {
	var missing []string
	var errs []error
	// Each variable is a list with colons, whose first entry is the job's own.
	first := func(name string, needed bool, least, most int64) int64 {
		value := strings.TrimSpace(getenv(name))
		if value == "" {
			if needed {
				missing = append(missing, name)
			}
			return 0
		}
		text, _, _ := strings.Cut(value, ":")
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || n < least || n > most {
			errs = append(errs, fmt.Errorf("%s=%q: want a list that starts with a number from %d to %d", name, value, least, most))
		}
		return n
	}
	c := credentials{
		ptag: uint8(first("PMI_GNI_PTAG", true, 0, math.MaxUint8)),
		// A cookie uses all 32 bits, and may have been printed with a sign.
		cookie: uint32(first("PMI_GNI_COOKIE", true, math.MinInt32, math.MaxUint32)),
		device: uint32(first("PMI_GNI_DEV_ID", false, 0, math.MaxInt32)),
	}
	if len(missing) > 0 {
		errs = append(errs, fmt.Errorf("no network credentials: the environment lacks %s, which aprun and Cray's PMI library set; "+
			"start the program with aprun or with plain srun, without --mpi=pmi2, or choose another fabric with WEFT_FABRIC=fallback",
			strings.Join(missing, " and ")))
	}
	return c, errors.Join(errs...)
}
