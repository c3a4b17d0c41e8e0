/*
 * The twins of ../collectives, which time a collective one call at a time. This is a part of
 * twin.c, and uses its buffers and helpers.
 */
enum collective { BARRIER, BCAST, REDUCE, ALLREDUCE, REDUCESCATTER, GATHER, SCATTER, ALLGATHER, ALLTOALL, COLLECTIVES };
static const char *const collective_names[COLLECTIVES] = {
	"barrier", "bcast", "reduce", "allreduce", "reducescatter", "gather", "scatter", "allgather", "alltoall",
};

enum { ROOT = 0, LEAST_CALLS = 3 };

_Static_assert(sizeof(long) == sizeof(double), "both element types have 8 bytes");

static enum collective collective;
static MPI_Datatype element;
static int count, block; /* the elements in the whole buffer, and in one rank's part of it */

static void call_collective(void)
{
	switch (collective) {
	case BCAST:
		MPI_Bcast(in, count, element, ROOT, WORLD);
		break;
	case REDUCE:
		MPI_Reduce(out, in, count, element, MPI_SUM, ROOT, WORLD);
		break;
	case ALLREDUCE:
		MPI_Allreduce(out, in, count, element, MPI_SUM, WORLD);
		break;
	case REDUCESCATTER:
		MPI_Reduce_scatter_block(out, in, block, element, MPI_SUM, WORLD);
		break;
	case GATHER:
		MPI_Gather(out, block, element, in, block, element, ROOT, WORLD);
		break;
	case SCATTER:
		MPI_Scatter(out, block, element, in, block, element, ROOT, WORLD);
		break;
	case ALLGATHER:
		MPI_Allgather(out, block, element, in, block, element, WORLD);
		break;
	case ALLTOALL:
		MPI_Alltoall(out, block, element, in, block, element, WORLD);
		break;
	default:
		MPI_Barrier(WORLD);
	}
}

/* Returns element i of what a rank contributes. */
static long contributed(int from, long i) { return from + ranks * i; }

static long summed(long i) { return ranks * (ranks - 1) / 2 + ranks * ranks * i; }

/* Returns the number of elements in this rank's result. */
static int result_length(void)
{
	switch (collective) {
	case BCAST:
	case ALLREDUCE:
		return count;
	case REDUCE:
		return rank == ROOT ? count : 0;
	case REDUCESCATTER:
	case SCATTER:
		return block;
	case GATHER:
		return rank == ROOT ? block * ranks : 0;
	case ALLGATHER:
	case ALLTOALL:
		return block * ranks;
	default:
		return 0;
	}
}

/* Returns what element i of this rank's result should be. */
static long expected(int i)
{
	switch (collective) {
	case BCAST:
		return contributed(ROOT, i);
	case REDUCESCATTER:
		return summed(rank * block + i);
	case GATHER:
	case ALLGATHER:
		return contributed(i / block, i % block);
	case SCATTER:
		return contributed(ROOT, rank * block + i);
	case ALLTOALL:
		return contributed(i / block, rank * block + i % block);
	default:
		return summed(i);
	}
}

static void store(void *buf, int i, long value)
{
	if (element == MPI_LONG)
		((long *)buf)[i] = value;
	else
		((double *)buf)[i] = value;
}

static double load(const void *buf, int i)
{
	return element == MPI_LONG ? ((const long *)buf)[i] : ((const double *)buf)[i];
}

/* The most seconds that any rank spent in a batch's calls, and in the whole batch. */
struct slowest {
	double in_calls, took;
};

/* Makes n calls, each after a barrier so that no two overlap. */
static struct slowest separate_calls(int64_t n)
{
	double in_calls = 0, begin = now();
	while (n--) {
		MPI_Barrier(WORLD);
		double start = now();
		call_collective();
		in_calls += now() - start;
	}
	double times[] = {in_calls, now() - begin};
	MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, WORLD);
	return (struct slowest){times[0], times[1]};
}

/* Returns the slowest rank's mean microseconds for a call. */
static double measure_separately(void)
{
	call_collective();
	for (int64_t n = 1;; n *= 2) {
		double took = separate_calls(n).took;
		if (took >= budget / 10) {
			int64_t calls = n * budget / took;
			if (calls < LEAST_CALLS)
				calls = LEAST_CALLS;
			return separate_calls(calls).in_calls * 1e6 / calls;
		}
	}
}

/* Reports whether name is such as "reduce/float64", and if so sets collective and element. */
static int choose_collective(const char *name)
{
	char call[16], type[16];
	if (sscanf(name, "%15[a-z]/%15s", call, type) != 2)
		return 0;
	if (strcmp(type, "float64") == 0)
		element = MPI_DOUBLE;
	else if (strcmp(type, "int64") == 0)
		element = MPI_LONG;
	else
		return 0;
	for (collective = 0; collective < COLLECTIVES; collective++)
		if (strcmp(call, collective_names[collective]) == 0)
			return 1;
	return 0;
}

static double chosen_collective(void)
{
	count = bytes / 8;
	block = count > ranks ? count / ranks : 1;
	/* A short buffer is too small for an element from each rank. */
	int room = count > ranks ? count : ranks;
	free(out);
	free(in);
	out = aligned(room * sizeof(double));
	in = aligned(room * sizeof(double));
	for (int i = 0; i < room; i++) {
		store(out, i, contributed(rank, i));
		store(in, i, collective == BCAST && rank == ROOT ? contributed(rank, i) : -1);
	}
	double mean = measure_separately();
	for (int i = 0; i < result_length(); i++)
		require(load(in, i) == expected(i), "a collective's result is wrong");
	return mean;
}
