/* The twin of line.go. This is a part of twin.c, and uses its helpers. */

enum { TIMED_CALLS = 15, LINE_ROUND_TRIPS = 100, LINE_SPINS = 1 << 14 };

static int64_t *line; /* the count of crossings, on ranks 0 and 1 if they time it */
static int64_t turn;  /* the count at which this rank's turn comes */

/* Has rank 0 make a file, which both ranks map. */
static void share_line(void)
{
	char path[] = "/tmp/weft-twin-XXXXXX";
	int fd;
	if (rank == 0) {
		fd = mkstemp(path);
		require(fd >= 0 && ftruncate(fd, sizeof *line) == 0, "cannot make the cache line's file");
		MPI_Send(path, sizeof path, MPI_CHAR, 1, TAG_LINE, WORLD);
		await(1);
		unlink(path);
	} else {
		MPI_Recv(path, sizeof path, MPI_CHAR, 0, TAG_LINE, WORLD, MPI_STATUS_IGNORE);
		fd = open(path, O_RDWR);
		notify(0);
	}
	line = mmap(NULL, sizeof *line, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(line != MAP_FAILED, "cannot map the cache line");
	close(fd);
	turn = rank;
}

/* Keeps rank 0 on its core, and rank 1 off it if it has another. */
static void take_own_core(cpu_set_t cores)
{
	int core = sched_getcpu();
	if (rank == 0) {
		MPI_Send(&core, 1, MPI_INT, 1, TAG_LINE, WORLD);
		await(1);
		CPU_ZERO(&cores);
		CPU_SET(core, &cores);
	} else {
		MPI_Recv(&core, 1, MPI_INT, 0, TAG_LINE, WORLD, MPI_STATUS_IGNORE);
		notify(0);
		CPU_CLR(core, &cores);
	}
	if (CPU_COUNT(&cores) > 0)
		sched_setaffinity(0, sizeof cores, &cores);
}

static void pass_line(void)
{
	for (int trip = 0; trip < LINE_ROUND_TRIPS; trip++) {
		for (long spins = 1; __atomic_load_n(line, __ATOMIC_SEQ_CST) != turn; spins++)
			if (spins % LINE_SPINS == 0)
				sched_yield();
		__atomic_store_n(line, turn + 1, __ATOMIC_SEQ_CST);
		turn += 2;
	}
}

static void fixed_loop(void)
{
	long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
	for (long i = 0; i < 4096; i++) {
		d += a, e ^= b, f -= c, a += i, b ^= i, c -= i;
		__asm__ volatile("" : "+r"(d), "+r"(e), "+r"(f)); /* so that the compiler keeps every step */
	}
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

/* Returns nanoseconds. */
static double median_time(void (*f)(void))
{
	double times[TIMED_CALLS];
	for (int i = 0; i < TIMED_CALLS; i++) {
		double start = now();
		f();
		times[i] = now() - start;
	}
	qsort(times, TIMED_CALLS, sizeof *times, ascending);
	return times[TIMED_CALLS / 2] * 1e9;
}

/*
 * Returns the nanoseconds that the line takes from one rank's core to the other's. On rank 0 it
 * also raises *loop to those that the slower core takes for the fixed loop.
 */
static double time_cores(double *loop)
{
	cpu_set_t allowed;
	require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot learn this rank's cores");
	take_own_core(allowed);
	double crossing = median_time(pass_line) / (2 * LINE_ROUND_TRIPS);
	double own = median_time(fixed_loop), other = 0;
	if (rank == 1)
		MPI_Send(&own, 1, MPI_DOUBLE, 0, TAG_LINE, WORLD);
	else
		MPI_Recv(&other, 1, MPI_DOUBLE, 1, TAG_LINE, WORLD, MPI_STATUS_IGNORE);
	sched_setaffinity(0, sizeof allowed, &allowed);
	if (own > *loop)
		*loop = own;
	if (other > *loop)
		*loop = other;
	return crossing;
}
