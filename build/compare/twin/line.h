/* The twin of line.go. This is a part of twin.c, and uses its helpers. */

enum { LINE_BATCHES = 15, LINE_ROUND_TRIPS = 100, LINE_SPINS = 1 << 14 };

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
	for (long spins = 1; __atomic_load_n(line, __ATOMIC_SEQ_CST) != turn; spins++)
		if (spins % LINE_SPINS == 0)
			sched_yield();
	__atomic_store_n(line, turn + 1, __ATOMIC_SEQ_CST);
	turn += 2;
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

/* Returns the nanoseconds that the line takes from one rank's core to the other's. */
static double crossing(void)
{
	cpu_set_t allowed;
	require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot learn this rank's cores");
	take_own_core(allowed);
	double batches[LINE_BATCHES];
	for (int i = 0; i < LINE_BATCHES; i++) {
		double start = now();
		for (int trip = 0; trip < LINE_ROUND_TRIPS; trip++)
			pass_line();
		batches[i] = now() - start;
	}
	sched_setaffinity(0, sizeof allowed, &allowed);
	qsort(batches, LINE_BATCHES, sizeof *batches, ascending);
	return batches[LINE_BATCHES / 2] * 1e9 / (2 * LINE_ROUND_TRIPS);
}
