package bootstrap

import "context"

// HasLibrary reports whether the PMI-2 library is linked.
func HasLibrary() bool { return openLibrary != nil }

// HasPMIx reports whether libpmix is linked.
func HasPMIx() bool { return openPMIx != nil }

// OpenLibrary joins through it, also where Open would prefer PMI_FD.
func OpenLibrary(ctx context.Context) (Session, error) { return openLibrary(ctx) }

// HasUGNI reports whether the program was built with the tag ugni.
func HasUGNI() bool { return hasUGNI }
