// Slurm's header, in the place of Cray's, less what Cray's is known to lack.
#include_next <pmi2.h>

#undef PMI2_SUCCESS
