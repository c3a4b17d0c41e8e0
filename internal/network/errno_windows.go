package network

import "golang.org/x/sys/windows"

// What a socket says when the peer's process has closed its end.
const errRefused, errReset, errBrokenPipe = windows.WSAECONNREFUSED, windows.WSAECONNRESET, windows.WSAECONNABORTED
