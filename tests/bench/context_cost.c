/*
 * Creates contexts with an SM count beside a live primary context, and prints the mean cost of one:
 * milliseconds to create it, milliseconds until its first work has finished, and MiB of GPU memory.
 *
 * The second figure and the memory include whatever is put off until first use.
 */
#include "tests/bench/bench.h"

#define CONTEXTS 6
#define SMS 16

static double milliseconds(void)
{
	return bench_nanoseconds(CLOCK_MONOTONIC) / 1e6;
}

static double free_mebibytes(void)
{
	size_t available, total;

	MUST(cuMemGetInfo(&available, &total));
	return (double)available / (1 << 20);
}

static void do_some_work(CUdeviceptr word)
{
	MUST(cuMemsetD32(word, 0, 1));
	MUST(cuStreamSynchronize(nullptr));
}

int main(void)
{
	CUexecAffinityParam affinity = {CU_EXEC_AFFINITY_TYPE_SM_COUNT, {{SMS}}};
	CUctxCreateParams parameters = {&affinity, 1, nullptr};
	double created = 0, used = 0;
	CUcontext context;
	CUdeviceptr word;

	bench_open(0);
	MUST(cuMemAlloc(&word, 4));
	do_some_work(word);
	double available = free_mebibytes();

	for (int i = 0; i < CONTEXTS; i++) {
		double start = milliseconds();

		MUST(cuCtxCreate(&context, &parameters, 0, 0));
		created += milliseconds() - start;
		do_some_work(word);
		used += milliseconds() - start;
		MUST(cuCtxPopCurrent(&context));
	}
	printf("%f %f %f\n", created / CONTEXTS, used / CONTEXTS,
	       (available - free_mebibytes()) / CONTEXTS);
	return 0;
}
