/*
 * The twins of collective.go, separate.go and vector.go. This is a part of twin.c, and uses its
 * buffers and helpers.
 */
_Static_assert(sizeof(long) == sizeof(double), "both element types have 8 bytes");

static MPI_Datatype element;
static int count, block; /* the elements in the whole buffer, and in one rank's part of it */

/* Returns element i of what a rank contributes. */
static long contributed(int from, long i) { return from + ranks * i; }

/* Returns the sum of element i over the first few ranks. */
static long partial_sum(int over, long i) { return over * (over - 1) / 2 + over * contributed(0, i); }

static long sum(long i) { return partial_sum(ranks, i); }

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

/* Makes in a buffer for a result, and out one that holds the rank's elements. */
static void vectors(int in_length, int out_length)
{
	free(in);
	free(out);
	in = aligned(in_length * sizeof(double));
	out = aligned(out_length * sizeof(double));
	for (int i = 0; i < in_length; i++)
		store(in, i, -1);
	for (int i = 0; i < out_length; i++)
		store(out, i, contributed(rank, i));
}

static void verify_vector(const void *result, int length, long (*want)(long i))
{
	for (int i = 0; i < length; i++)
		require(load(result, i) == want(i), "an element of a result is wrong");
}

/* The collective that is being timed, and what its calls have been. */
static void (*call)(int root);
static int next_root, last_root, was_root;

static void call_with(int root)
{
	last_root = root;
	was_root |= root == rank;
	call(root);
}

static double consecutive_calls(int64_t n)
{
	double start = now();
	MPI_Barrier(WORLD);
	while (n--) {
		call_with(next_root);
		if (++next_root == ranks)
			next_root = 0;
	}
	MPI_Barrier(WORLD);
	return now() - start;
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
		call_with(0);
		in_calls += now() - start;
	}
	double times[] = {in_calls, now() - begin};
	MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, WORLD);
	return (struct slowest){times[0], times[1]};
}

enum { LEAST_CALLS = 3 };

/* Returns the slowest rank's mean microseconds for a call. */
static double measure_separately(void)
{
	call_with(0);
	for (int64_t n = 1;; n *= 2) {
		double took = separate_calls(n).took;
		if (took > budget / 10) {
			int64_t calls = n * budget / took;
			if (calls < LEAST_CALLS)
				calls = LEAST_CALLS;
			return separate_calls(calls).in_calls * 1e6 / calls;
		}
	}
}

static double measure_calls(void (*timed)(int root), int untimed)
{
	call = timed;
	next_root = was_root = 0;
	if (separate)
		return measure_separately();
	consecutive_calls(untimed);
	return measure(ranks, consecutive_calls);
}

static double collective(void (*timed)(int root)) { return measure_calls(timed, 0); }
static double rooted(void (*timed)(int root)) { return measure_calls(timed, ranks); }

static void call_barrier(int root) { MPI_Barrier(WORLD); }

static double barrier(void) { return collective(call_barrier); }

static void call_bcast(int root) { MPI_Bcast(in, bytes, MPI_BYTE, root, WORLD); }

static double bcast(void)
{
	if (rank == 0)
		fill(0, in);
	double mean = rooted(call_bcast);
	verify(0, in);
	return mean;
}

static void call_reduce(int root) { MPI_Reduce(out, in, count, element, MPI_SUM, root, WORLD); }

static double reduce(void)
{
	vectors(count, count);
	double mean = rooted(call_reduce);
	if (was_root)
		verify_vector(in, count, sum);
	return mean;
}

static void call_allreduce(int root) { MPI_Allreduce(out, in, count, element, MPI_SUM, WORLD); }

static double allreduce(void)
{
	vectors(count, count);
	double mean = collective(call_allreduce);
	verify_vector(in, count, sum);
	return mean;
}

static void call_iallreduce(int root)
{
	MPI_Iallreduce(out, in, count, element, MPI_SUM, WORLD, &requests[0]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static double iallreduce(void)
{
	vectors(count, count);
	double mean = collective(call_iallreduce);
	verify_vector(in, count, sum);
	return mean;
}

static void call_reducescatter(int root) { MPI_Reduce_scatter_block(out, in, block, element, MPI_SUM, WORLD); }

static long sum_in_own_block(long i) { return sum(rank * block + i); }

static double reducescatter(void)
{
	vectors(block, block * ranks);
	double mean = collective(call_reducescatter);
	verify_vector(in, block, sum_in_own_block);
	return mean;
}

static void call_scan(int root)
{
	MPI_Scan(out, in, count, element, MPI_SUM, WORLD);
	MPI_Barrier(WORLD);
}

static long scanned(long i) { return partial_sum(rank + 1, i); }

static double scan(void)
{
	vectors(count, count);
	double mean = collective(call_scan);
	verify_vector(in, count, scanned);
	return mean;
}

static void call_gather(int root) { MPI_Gather(out, block, element, in, block, element, root, WORLD); }

static long gathered(long i) { return contributed(i / block, i % block); }

static double gather(void)
{
	vectors(block * ranks, block);
	double mean = rooted(call_gather);
	if (was_root)
		verify_vector(in, block * ranks, gathered);
	return mean;
}

static void call_scatter(int root) { MPI_Scatter(out, block, element, in, block, element, root, WORLD); }

static long scattered(long i) { return contributed(last_root, rank * block + i); }

static double scatter(void)
{
	vectors(block, block * ranks);
	double mean = rooted(call_scatter);
	verify_vector(in, block, scattered);
	return mean;
}

static void call_allgather(int root) { MPI_Allgather(out, block, element, in, block, element, WORLD); }

static double allgather(void)
{
	vectors(block * ranks, block);
	double mean = collective(call_allgather);
	verify_vector(in, block * ranks, gathered);
	return mean;
}

static void call_alltoall(int root) { MPI_Alltoall(out, block, element, in, block, element, WORLD); }

static long transposed(long i) { return contributed(i / block, rank * block + i % block); }

static double alltoall(void)
{
	vectors(block * ranks, block * ranks);
	double mean = collective(call_alltoall);
	verify_vector(in, block * ranks, transposed);
	return mean;
}

static void call_split(int root)
{
	MPI_Comm half;
	int rank_in_half;
	MPI_Comm_split(WORLD, rank % 2, rank, &half);
	MPI_Comm_rank(half, &rank_in_half);
	require(rank_in_half == rank / 2, "the new communicator's ranks are out of order");
	MPI_Comm_free(&half);
}

static double split(void) { return collective(call_split); }
