/*
 * The MPI twin of "weft bench". Each benchmark has the name, loop and unit of
 * one in cmd/weft/internal/bench, which defines it.
 *
 * Usage: twin [-separate | -cacheline] SECONDS BENCHMARK BYTES [BENCHMARK BYTES]...
 *
 * Rank 0 prints JSON as "weft bench -json" does. MPI's default error handler
 * ends the job, so no return value is checked.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { IN_FLIGHT = 64, QUEUED = 10000, TAG_BATCH = QUEUED, TAG_SIGNAL, TAG_LINE };

static int rank, ranks;
static double budget;
static int separate;

/* What the figure that is being made works on. */
static int bytes;
static void *out, *in;
static MPI_Win window;
static MPI_Request requests[QUEUED];
static int64_t fetched, added;

static void require(int ok, const char *otherwise)
{
	if (!ok) {
		fprintf(stderr, "twin: rank %d: %s\n", rank, otherwise);
		MPI_Abort(WORLD, 1);
	}
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static void *aligned(size_t n)
{
	void *p = NULL;
	require(posix_memalign(&p, sysconf(_SC_PAGESIZE), n + 1) == 0, "out of memory");
	return memset(p, 0, n);
}

static unsigned char pattern(int from, int i) { return 1 + (i + from) % 251; }

static void fill(int from, unsigned char *buf)
{
	for (int i = 0; i < bytes; i++)
		buf[i] = pattern(from, i);
}

static void verify(int from, const unsigned char *buf)
{
	for (int i = 0; i < bytes; i++)
		require(buf[i] == pattern(from, i), "received wrong data");
}

static void notify(int dst) { MPI_Send(NULL, 0, MPI_BYTE, dst, TAG_SIGNAL, WORLD); }

static void await(int src) { MPI_Recv(NULL, 0, MPI_BYTE, src, TAG_SIGNAL, WORLD, MPI_STATUS_IGNORE); }

/* A batch does something n times, and returns the seconds that count. */
typedef double batch(int64_t n);

static void announce(int members, int64_t n)
{
	for (int i = 1; i < members; i++)
		MPI_Send(&n, 1, MPI_INT64_T, i, TAG_BATCH, WORLD);
	for (int i = 1; i < members; i++)
		await(i);
}

/* Returns, on rank 0, the mean microseconds for an iteration. */
static double measure(int members, batch *run)
{
	int64_t n = 1, iterations = 0;
	double counted = 0;

	if (rank >= members)
		return 0;
	while (rank > 0) {
		MPI_Recv(&n, 1, MPI_INT64_T, 0, TAG_BATCH, WORLD, MPI_STATUS_IGNORE);
		notify(0);
		if (n == 0)
			return 0;
		run(n);
	}
	const double phases[] = {budget / 5, budget};
	for (int phase = 0; phase < 2; phase++) {
		iterations = 0;
		counted = 0;
		for (double spent = 0; spent < phases[phase] || counted == 0;) {
			announce(members, n);
			double start = now();
			counted += run(n);
			double took = now() - start, scale = budget / 10 / took;
			iterations += n;
			spent += took;
			n *= scale < 10 ? scale : 10;
			if (n < 1)
				n = 1;
		}
	}
	announce(members, 0);
	return counted * 1e6 / iterations;
}

static double round_trips(int64_t n)
{
	double start = now();
	if (rank == 0) {
		while (n--) {
			MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD);
			MPI_Recv(in, bytes, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
		}
	} else {
		while (n--) {
			MPI_Recv(in, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
			MPI_Send(out, bytes, MPI_BYTE, 0, 0, WORLD);
		}
	}
	return now() - start;
}

static double latency(void)
{
	fill(rank, out);
	double round_trip = measure(2, round_trips);
	verify(1 - rank, in);
	return round_trip / 2;
}

static double bursts(int64_t n)
{
	double start = now();
	if (rank == 0) {
		while (n--) {
			for (int i = 0; i < IN_FLIGHT; i++)
				MPI_Isend(out, bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
			MPI_Waitall(IN_FLIGHT, requests, MPI_STATUSES_IGNORE);
			MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
		}
	} else {
		while (n--) {
			for (int i = 0; i < IN_FLIGHT; i++)
				MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
			MPI_Waitall(IN_FLIGHT, requests, MPI_STATUSES_IGNORE);
			MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
		}
	}
	return now() - start;
}

static double rate(void)
{
	fill(rank, out);
	double burst = measure(2, bursts);
	if (rank == 1)
		verify(0, in);
	return IN_FLIGHT / burst;
}

static double bandwidth(void) { return rate() * bytes / 1e3; }

#include "collectives.h"
#include "exchanges.h"
#include "line.h"

/* Runs a batch of rank 0's on a zeroed window, and copies the window to in. */
static double on_window(batch *run)
{
	void *local;
	/*
	 * Whole cache lines keep the ranks' parts apart. MPICH 4.0 also fails the
	 * data check on a window whose size is not a multiple of 16.
	 */
	MPI_Win_allocate((bytes + 63) / 64 * 64, 1, MPI_INFO_NULL, WORLD, &local, &window);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	memset(local, 0, bytes);
	MPI_Win_sync(window);
	MPI_Barrier(WORLD);
	double mean = measure(1, run);
	MPI_Barrier(WORLD);
	MPI_Win_sync(window);
	memcpy(in, local, bytes);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	return mean;
}

static double puts_and_flushes(int64_t n)
{
	double start = now();
	while (n--) {
		MPI_Put(out, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
		MPI_Win_flush(1, window);
	}
	return now() - start;
}

static double put(void)
{
	fill(rank, out);
	double mean = on_window(puts_and_flushes);
	if (rank == 1)
		verify(0, in);
	return mean;
}

static double accumulates_and_flushes(int64_t n)
{
	added += n;
	double start = now();
	while (n--) {
		MPI_Accumulate(out, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, MPI_SUM, window);
		MPI_Win_flush(1, window);
	}
	return now() - start;
}

static long accumulated(long i) { return added * contributed(0, i); }

static double accumulate(void)
{
	vectors(count, count);
	added = 0;
	double mean = on_window(accumulates_and_flushes);
	MPI_Bcast(&added, 1, MPI_INT64_T, 0, WORLD);
	if (rank == 1)
		verify_vector(in, count, accumulated);
	return mean;
}

static double fetch_adds(int64_t n)
{
	const int64_t one = 1;
	added += n;
	double start = now();
	while (n--) {
		MPI_Fetch_and_op(&one, &fetched, MPI_INT64_T, 1, 0, MPI_SUM, window);
		MPI_Win_flush_local(1, window); /* the least that makes the result readable */
	}
	return now() - start;
}

static double fetchadd(void)
{
	require(bytes == 8, "fetchadd works on 8 bytes");
	added = 0;
	double mean = on_window(fetch_adds);
	require(rank > 0 || fetched == added - 1, "fetched a wrong count");
	return mean;
}

static int64_t *tags;

static double posted_rounds(int64_t n)
{
	double total = 0;
	while (n--) {
		if (rank == 0) {
			for (int tag = 0; tag < QUEUED; tag++)
				MPI_Irecv(&tags[tag], 1, MPI_INT64_T, 1, tag, WORLD, &requests[tag]);
			double start = now();
			notify(1);
			MPI_Waitall(QUEUED, requests, MPI_STATUSES_IGNORE);
			total += now() - start;
		} else {
			await(0);
			for (int tag = QUEUED - 1; tag >= 0; tag--)
				MPI_Send(&tags[tag], 1, MPI_INT64_T, 0, tag, WORLD);
		}
	}
	return total;
}

static double unexpected_rounds(int64_t n)
{
	double total = 0;
	while (n--) {
		if (rank == 0) {
			await(1);
			double start = now();
			for (int tag = QUEUED - 1; tag >= 0; tag--)
				MPI_Recv(&tags[tag], 1, MPI_INT64_T, 1, tag, WORLD, MPI_STATUS_IGNORE);
			total += now() - start;
			notify(1);
		} else {
			for (int tag = 0; tag < QUEUED; tag++)
				MPI_Isend(&tags[tag], 1, MPI_INT64_T, 0, tag, WORLD, &requests[tag]);
			notify(0);
			MPI_Waitall(QUEUED, requests, MPI_STATUSES_IGNORE);
			await(0);
		}
	}
	return total;
}

static double match(batch *rounds)
{
	tags = aligned(QUEUED * sizeof *tags);
	for (int tag = 0; rank == 1 && tag < QUEUED; tag++)
		tags[tag] = tag;
	double per_round = measure(2, rounds);
	for (int tag = 0; tag < QUEUED; tag++)
		require(tags[tag] == tag, "a receive matched the wrong tag");
	free(tags);
	return per_round / QUEUED;
}

static double posted(void) { return match(posted_rounds); }

static double unexpected(void) { return match(unexpected_rounds); }

static double *cells, *before;
static int rows, width, above, below;

static double stencil_steps(int64_t n)
{
	double start = now();
	while (n--) {
		MPI_Irecv(cells, width, MPI_DOUBLE, above, 0, WORLD, &requests[0]);
		MPI_Irecv(cells + (rows + 1) * width, width, MPI_DOUBLE, below, 0, WORLD, &requests[1]);
		MPI_Isend(cells + width, width, MPI_DOUBLE, above, 0, WORLD, &requests[2]);
		MPI_Isend(cells + rows * width, width, MPI_DOUBLE, below, 0, WORLD, &requests[3]);
		MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
		double *old = cells;
		cells = before;
		before = old;
		for (int y = 1; y <= rows; y++) {
			double *next = cells + y * width, *row = old + y * width;
			for (int x = 1; x < width - 1; x++)
				next[x] = (row[x] + row[x - 1] + row[x + 1] + row[x - width] + row[x + width]) * 0.2;
		}
	}
	return now() - start;
}

static double stencil(void)
{
	int side = bytes / sizeof(double);
	rows = side / ranks > 1 ? side / ranks : 1;
	width = side + 2;
	above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
	below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
	cells = aligned((rows + 2) * width * sizeof *cells);
	before = aligned((rows + 2) * width * sizeof *before);
	for (int y = above != MPI_PROC_NULL; y <= rows + (below == MPI_PROC_NULL); y++)
		for (int x = 0; x < width; x++)
			cells[y * width + x] = before[y * width + x] = rank * rows + y;
	double mean = measure(ranks, stencil_steps);
	for (int y = 1; y <= rows; y++) {
		double error = cells[y * width + width / 2] - (rank * rows + y);
		require(error * error < 1e-6, "the stencil has left its steady state");
	}
	free(cells);
	free(before);
	return mean;
}

static double cpu_time(void)
{
	struct rusage u;
	getrusage(RUSAGE_SELF, &u);
	return u.ru_utime.tv_sec + u.ru_stime.tv_sec + (u.ru_utime.tv_usec + u.ru_stime.tv_usec) * 1e-6;
}

static double blocked(void)
{
	if (rank == 1) {
		double delay = 5 * budget;
		await(0);
		notify(0);
		await(0);
		nanosleep(&(struct timespec){delay, (delay - (time_t)delay) * 1e9}, NULL);
		notify(0);
		return 0;
	}
	notify(1);
	await(1);
	double start = now(), before = cpu_time();
	notify(1);
	await(1);
	double used = cpu_time() - before;
	return 100 * used / (now() - start);
}

static const struct benchmark {
	const char *name, *unit;
	double (*run)(void);
	int everyone; /* if not, only the first two ranks run it */
} benchmarks[] = {
	{"latency", "µs", latency, 0},
	{"bandwidth", "GB/s", bandwidth, 0},
	{"rate", "M/s", rate, 0},
	{"barrier", "µs", barrier, 1},
	{"allreduce", "µs", allreduce, 1},
	{"put", "µs", put, 1},
	{"fetchadd", "µs", fetchadd, 1},
	{"posted", "µs", posted, 0},
	{"unexpected", "µs", unexpected, 0},
	{"stencil", "µs", stencil, 1},
	{"blocked", "%", blocked, 0},
	{"sendrecv", "µs", sendrecv, 0},
	{"face", "µs", face, 0},
	{"column", "µs", column, 0},
	{"wildcard", "µs", wildcard, 0},
	{"accumulate", "µs", accumulate, 1},
	{"iallreduce", "µs", iallreduce, 1},
	{"bcast", "µs", bcast, 1},
	{"reduce", "µs", reduce, 1},
	{"reducescatter", "µs", reducescatter, 1},
	{"scan", "µs", scan, 1},
	{"gather", "µs", gather, 1},
	{"scatter", "µs", scatter, 1},
	{"allgather", "µs", allgather, 1},
	{"alltoall", "µs", alltoall, 1},
	{"split", "µs", split, 1},
	{0},
};

/* Returns the benchmark of that name, which may end in "/int64", and sets element to match. */
static const struct benchmark *find(const char *name)
{
	size_t length = strcspn(name, "/");
	require(name[length] == 0 || strcmp(name + length, "/int64") == 0, "no such element type");
	element = name[length] ? MPI_LONG : MPI_DOUBLE;
	const struct benchmark *b = benchmarks;
	while (b->name && (strlen(b->name) != length || strncmp(b->name, name, length) != 0))
		b++;
	require(b->name != NULL, "no such benchmark");
	return b;
}

/* Makes one figure, and prints it on rank 0. */
static void figure(const char *name, int size)
{
	const struct benchmark *b = find(name);
	bytes = size;
	count = bytes / 8;
	block = count > ranks ? count / ranks : 1;
	out = aligned(bytes);
	in = aligned(bytes);
	double loop = 0, line_before = line ? time_cores(&loop) : 0;
	double value = b->everyone || rank < 2 ? b->run() : 0;
	double line_after = line ? time_cores(&loop) : 0;
	if (rank == 0)
		printf("{\"benchmark\": \"%s\", \"bytes\": %d, \"value\": %g, \"unit\": \"%s\", \"lineBefore\": %g, \"lineAfter\": %g, \"loop\": %g}",
		       name, bytes, value, b->unit, line_before, line_after, loop);
	free(out);
	free(in);
	MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	separate = argc > 1 && strcmp(argv[1], "-separate") == 0;
	int cacheline = argc > 1 && strcmp(argv[1], "-cacheline") == 0;
	if (separate || cacheline) {
		argc--;
		argv++;
	}
	require(argc > 2 && argc % 2 == 0, "usage: twin [-separate | -cacheline] SECONDS BENCHMARK BYTES [BENCHMARK BYTES]...");
	require(ranks > 1, "the benchmarks need at least 2 ranks");
	budget = atof(argv[1]);
	if (cacheline && rank < 2)
		share_line();

	MPI_Barrier(WORLD);
	if (rank == 0)
		printf("{\"ranks\": %d, \"figures\": [", ranks);
	for (int i = 2; i < argc; i += 2) {
		if (rank == 0 && i > 2)
			printf(", ");
		figure(argv[i], atoi(argv[i + 1]));
	}
	if (rank == 0)
		puts("]}");
	MPI_Finalize();
	return 0;
}
