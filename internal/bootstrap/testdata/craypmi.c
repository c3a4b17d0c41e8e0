// A stand-in for Cray's PMI library, for LD_PRELOAD. Like that library it needs
// no PMI_FD. It plays rank 0 of a job whose other ranks do not exist: the size is
// in WEFTTEST_PMI_SIZE, and the process mapping in the file WEFTTEST_PMI_MAPPING.

#include <stdio.h>
#include <stdlib.h>

enum { SUCCESS = 0, FAIL = -1 };

static char stored[1024]; // the value of the last put

int PMI2_Init(int *spawned, int *size, int *rank, int *appnum)
{
	*spawned = *rank = *appnum = 0;
	*size = atoi(getenv("WEFTTEST_PMI_SIZE"));
	return SUCCESS;
}

int PMI2_Job_GetId(char *id, int room)
{
	snprintf(id, room, "7");
	return SUCCESS;
}

int PMI2_KVS_Put(const char *key, const char *value)
{
	snprintf(stored, sizeof stored, "%s", value);
	return SUCCESS;
}

int PMI2_KVS_Fence(void) { return SUCCESS; }

int PMI2_KVS_Get(const char *job, int source, const char *key, char *value, int room, int *length)
{
	*length = snprintf(value, room, "%s", stored);
	return SUCCESS;
}

// A mapping that does not fit is cut.
int PMI2_Info_GetJobAttr(const char *name, char *value, int room, int *found)
{
	const char *path = getenv("WEFTTEST_PMI_MAPPING");
	FILE *file = path == NULL ? NULL : fopen(path, "r");
	if (file == NULL)
		return FAIL;
	*found = fgets(value, room, file) != NULL;
	fclose(file);
	return SUCCESS;
}

int PMI2_Finalize(void) { return SUCCESS; }
