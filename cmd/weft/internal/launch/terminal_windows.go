package launch

import (
	"context"
	"os"
)

// A rank can read the console itself.
func isOurTerminal(*os.File) bool                       { return false }
func relayTerminal(context.Context, *os.File, *os.File) {}
