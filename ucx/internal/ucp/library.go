//go:build ucx && linux && cgo

package ucp

// #cgo CFLAGS: -std=gnu99
// #cgo pkg-config: ucx
// #include "binding.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/linked"
)

// A Status is a result code of UCX. One that is neither OK nor InProgress is an
// error.
type Status int8

// The statuses that callers tell apart.
const (
	OK         Status = C.UCS_OK
	InProgress Status = C.UCS_INPROGRESS
	Truncated  Status = C.UCS_ERR_MESSAGE_TRUNCATED
)

func (s Status) Error() string {
	return "UCX: " + C.GoString(C.ucs_status_string(C.ucs_status_t(s)))
}

// upTo reports whether the library's version is 1.minor or earlier.
func upTo(minor C.unsigned) bool {
	var v struct{ major, minor, release C.unsigned }
	C.ucp_get_version(&v.major, &v.minor, &v.release)
	return v.major == 1 && v.minor <= minor
}

// A callLog is what UCX logged during one call.
type callLog struct{ c C.struct_weft_log }

func (l *callLog) String() string { return C.GoString(&l.c.text[0]) }

// explain returns a status as an error, with the library's own reason.
func (l *callLog) explain(status C.ucs_status_t) error {
	switch {
	case status == C.UCS_OK:
		return nil
	case l.c.text[0] == 0:
		return Status(status)
	}
	return fmt.Errorf("%w: %s", Status(status), l)
}

// A contextInfo is what UCX prints about a context: its settings, as NAME=value,
// and its resources, as "# resource 1 : md 1 dev 1 flags -- tcp/lo".
type contextInfo string

func (c contextInfo) transports() (names []string) {
	for line := range strings.Lines(string(c)) {
		if f := strings.Fields(line); len(f) > 2 && f[1] == "resource" {
			names = append(names, f[len(f)-1])
		}
	}
	return names
}

// has reports whether the name of some transport starts with one of the prefixes.
func (c contextInfo) has(prefixes ...string) bool {
	return slices.ContainsFunc(c.transports(), func(name string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	})
}

// hasAdapter reports whether UCX can use an RDMA adapter. EFA does not count: see ignoresEFA.
func (c contextInfo) hasAdapter() bool { return c.has("rc_", "dc_", "ud_", "ugni_") && !c.ignoresEFA() }

// ignoresEFA reports whether the host has AWS's adapter. Its transport cannot wake a sleeping
// rank, so UCX passes it over for TCP, and says nothing.
func (c contextInfo) ignoresEFA() bool { return c.has("srd/") }

const efaWarning = "it cannot wake a rank through EFA, so it will use TCP between hosts: build with -tags ofi instead"

func init() { linked.Libraries["ucx"] = Describe }

// Describe starts the library, and returns its version and the transports and
// devices that the UCX_* settings leave it.
func Describe() (string, error) {
	w, err := Open(Config{Wake: func() {}})
	if err != nil {
		return "", err
	}
	defer w.Close()
	text := fmt.Sprintf("UCX %s, with %s", C.GoString(C.ucp_get_version_string()), strings.Join(w.info.transports(), " "))
	if w.Warnings != "" {
		text += "; it warns: " + w.Warnings
	}
	return text, nil
}
