/* The twin of ../main.go, on Open MPI's ULFM. */

#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>

enum { CALLS = 5000 };

static int allreduce(MPI_Comm team, double *v) { return MPI_Allreduce(MPI_IN_PLACE, v, 1, MPI_DOUBLE, MPI_MAX, team); }

static int allreduce_zero(MPI_Comm team)
{
	double v = 0;
	return allreduce(team, &v);
}

static int agree(MPI_Comm team)
{
	int ok = 1;
	return MPIX_Comm_agree(team, &ok);
}

static void must(int status)
{
	if (status != MPI_SUCCESS)
		MPI_Abort(MPI_COMM_WORLD, 1);
}

/* time_calls returns the mean of the second of two rounds, in microseconds. */
static double time_calls(int (*call)(MPI_Comm))
{
	double mean = 0;
	for (int round = 0; round < 2; round++) {
		double start = MPI_Wtime();
		for (int i = 0; i < CALLS; i++)
			must(call(MPI_COMM_WORLD));
		mean = (MPI_Wtime() - start) * 1e6 / CALLS;
	}
	return mean;
}

int main(int argc, char **argv)
{
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm world = MPI_COMM_WORLD, next;
	MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
	MPI_Comm_rank(world, &rank);
	MPI_Comm_size(world, &size);
	double allreduce_time = time_calls(allreduce_zero);
	double agree_time = time_calls(agree);

	int status = MPI_Barrier(world);
	double start = MPI_Wtime();
	if (rank == size - 1)
		raise(SIGKILL);
	while (status == MPI_SUCCESS)
		status = allreduce_zero(world);
	MPIX_Comm_revoke(world);
	must(MPIX_Comm_shrink(world, &next));
	must(allreduce_zero(next));
	double recovery_time = (MPI_Wtime() - start) * 1e6;

	must(allreduce(next, &recovery_time));
	if (rank == 0)
		printf("%g %g %g\n", allreduce_time, agree_time, recovery_time);
	fflush(stdout);
	MPI_Finalize();
	return 0;
}
