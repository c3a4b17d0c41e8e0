/* The twins of exchange.go. This is a part of twin.c, and uses its buffers and helpers. */

static double sendrecvs(int64_t n)
{
	double start = now();
	while (n--)
		MPI_Sendrecv(out, bytes, MPI_BYTE, 1 - rank, 0, in, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
	return now() - start;
}

static double sendrecv(void)
{
	fill(rank, out);
	double mean = measure(2, sendrecvs);
	verify(1 - rank, in);
	return mean;
}

enum { CUBE_SIDE = 66, FACE_SIDE = 64, FACE_DEPTH = 2, COLUMN_LENGTH = 500 };

static MPI_Datatype inner, halo;

static double swaps(int64_t n)
{
	double start = now();
	while (n--) {
		MPI_Irecv(out, 1, halo, 1 - rank, 0, WORLD, &requests[0]);
		MPI_Isend(out, 1, inner, 1 - rank, 0, WORLD, &requests[1]);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	}
	return now() - start;
}

static MPI_Datatype subarray(int dims, const int *sizes, const int *subsizes, const int *starts)
{
	MPI_Datatype type;
	MPI_Type_create_subarray(dims, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
	MPI_Type_commit(&type);
	return type;
}

/* Swaps parts of an array of n elements, where inner lies shift elements after halo. It frees both types. */
static double swap(int n, int shift, int (*in_halo)(int i))
{
	vectors(0, n);
	double mean = measure(2, swaps);
	for (int i = 0; i < n; i++) {
		long want = in_halo(i) ? contributed(1 - rank, i + shift) : contributed(rank, i);
		require(load(out, i) == want, "a cell is wrong after a swap");
	}
	MPI_Type_free(&inner);
	MPI_Type_free(&halo);
	return mean;
}

static int inside(int i) { return 1 <= i && i <= FACE_SIDE; }

static int in_face(int i)
{
	return inside(i / CUBE_SIDE / CUBE_SIDE) && inside(i / CUBE_SIDE % CUBE_SIDE) && i % CUBE_SIDE < FACE_DEPTH;
}

static double face(void)
{
	const int sizes[] = {CUBE_SIDE, CUBE_SIDE, CUBE_SIDE}, subsizes[] = {FACE_SIDE, FACE_SIDE, FACE_DEPTH};
	const int shift = CUBE_SIDE - 2 * FACE_DEPTH;
	inner = subarray(3, sizes, subsizes, (int[]){1, 1, shift});
	halo = subarray(3, sizes, subsizes, (int[]){1, 1, 0});
	return swap(CUBE_SIDE * CUBE_SIDE * CUBE_SIDE, shift, in_face);
}

static int in_column(int i) { return i % (COLUMN_LENGTH + 2) == 0; }

static double column(void)
{
	const int sizes[] = {COLUMN_LENGTH, COLUMN_LENGTH + 2}, subsizes[] = {COLUMN_LENGTH, 1};
	inner = subarray(2, sizes, subsizes, (int[]){0, COLUMN_LENGTH});
	halo = subarray(2, sizes, subsizes, (int[]){0, 0});
	return swap(sizes[0] * sizes[1], COLUMN_LENGTH, in_column);
}

static double wildcard_bursts(int64_t n)
{
	double start = now();
	if (rank == 0) {
		while (n--) {
			for (int tag = 0; tag < IN_FLIGHT; tag++)
				MPI_Send(out, bytes, MPI_BYTE, 1, tag, WORLD);
			await(1);
		}
	} else {
		while (n--) {
			for (int tag = 0; tag < IN_FLIGHT; tag++) {
				MPI_Status status;
				MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
				require(status.MPI_TAG == tag, "a burst is out of order");
			}
			notify(0);
		}
	}
	return now() - start;
}

static double wildcard(void)
{
	fill(rank, out);
	double burst = measure(2, wildcard_bursts);
	if (rank == 1)
		verify(0, in);
	return burst / IN_FLIGHT;
}
