/*
 * Prints a line for each operation: its name, then its nanoseconds on the host in the usual crowd
 * and in ten times that.
 *
 *     main [--contexts]
 *
 * The option adds contexts with an SM count, which are cheap only under Cushion.
 */
#include "tests/bench/bench.h"
#include "tests/bench/sweep/sweep.h"

#include <math.h>

#define OPERATIONS_MAX 64
#define REPEATS 7

/* The best batch counts, since interference only adds time. */
static double nanoseconds_of(const struct operation *operation)
{
	double best = INFINITY;

	for (int repeat = 0; repeat < REPEATS; repeat++) {
		double start = bench_nanoseconds(CLOCK_MONOTONIC);

		for (unsigned i = 0; i < operation->batch; i++)
			operation->run();

		double each = (bench_nanoseconds(CLOCK_MONOTONIC) - start) / operation->batch;

		best = each < best ? each : best;
		CHECK(cuCtxSynchronize());
	}
	return best;
}

static void measure_all(double results[], bool with_contexts)
{
	for (int i = 0; operations[i].name; i++)
		if (with_contexts || !operations[i].uses_contexts)
			results[i] = nanoseconds_of(&operations[i]);
}

int main(int argc, char **argv)
{
	bool with_contexts = argc > 1 && argv[1];
	double usual[OPERATIONS_MAX] = {};
	double crowded[OPERATIONS_MAX] = {};

	crowd.primary = gpu_open(0);
	operations_prepare();
	crowd_grow(with_contexts);
	measure_all(usual, with_contexts);
	for (int i = 1; i < 10; i++)
		crowd_grow(with_contexts);
	measure_all(crowded, with_contexts);
	for (int i = 0; operations[i].name; i++)
		if (usual[i] > 0)
			printf("%s %.0f %.0f\n", operations[i].name, usual[i], crowded[i]);
	return 0;
}
