//go:build ugni && linux && cgo

#include "binding.h"

// The library's table has no declared length.
const char *weft_gni_strerror(gni_return_t rc)
{
	return (unsigned)rc <= GNI_RC_ERROR_NOMEM ? gni_err_str[rc] : NULL;
}
