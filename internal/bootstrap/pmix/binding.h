// Each function returns the library's status, and keeps no pointer that it is given.

#include <pmix.h>
#include <stdbool.h>
#include <stdlib.h>

pmix_status_t weft_pmix_init(uint32_t *rank, uint32_t *size, uint32_t *local_size);
pmix_status_t weft_pmix_put(const char *key, void *bytes, size_t size);
pmix_status_t weft_pmix_fence(bool collect);
pmix_status_t weft_pmix_finalize(void);

// Without remote, a get asks this node's server alone. With it, the get may ask the rank's own
// server, and waits until the key is put. The caller frees *bytes.
pmix_status_t weft_pmix_get(uint32_t rank, const char *key, bool remote, void **bytes, size_t *size);
