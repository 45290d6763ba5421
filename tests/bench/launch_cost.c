/*
 * Prints the nanoseconds that one launch takes on the simulated driver in its benchmark mode.
 *
 *     launch_cost STREAM THREADS ALLOCATIONS
 *
 * STREAM is `default`, `blocking` or `non-blocking`; the last two give each thread its own. The
 * allocations alternate between two GPUs, and the launches take turns over those on the first.
 *
 * Time is each thread's CPU time, so threads may outnumber cores. A lock that they fight over shows
 * as spinning and system calls.
 */
#include "tests/bench/bench.h"

#include <pthread.h>
#include <string.h>

#define POINTERS 8
#define ARGUMENT_SETS 256
#define LAUNCHES 200000
#define THREADS_MAX 64
#define ALLOCATION_BYTES 65536

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
			  ".visible .entry idle(.param .u64 a, .param .u64 b, .param .u64 c,\n"
			  ".param .u64 d, .param .u64 e, .param .u64 f, .param .u64 g,\n"
			  ".param .u64 h)\n{\nret;\n}\n";

static const char *stream_kind;
static CUcontext context;
static CUkernel kernel;
static CUdeviceptr arguments[ARGUMENT_SETS][POINTERS];
static void *params[ARGUMENT_SETS][POINTERS];
static pthread_barrier_t warm;

static void allocate_arguments(int allocations)
{
	CUcontext contexts[] = {context, bench_open(1)};
	CUdeviceptr *addresses = calloc(allocations, sizeof(*addresses));

	MUST(!addresses);
	for (int i = 0; i < allocations; i++) {
		MUST(cuCtxSetCurrent(contexts[i % 2]));
		MUST(cuMemAlloc(&addresses[i], ALLOCATION_BYTES));
	}
	for (int set = 0; set < ARGUMENT_SETS; set++)
		for (int i = 0; i < POINTERS; i++)
			arguments[set][i] = addresses[random() % allocations / 2 * 2] +
			                    random() % ALLOCATION_BYTES / 256 * 256;
	free(addresses);
}

static CUstream choose_stream(void)
{
	bool blocking = !strcmp(stream_kind, "blocking");
	CUstream stream = nullptr;

	if (strcmp(stream_kind, "default") != 0)
		MUST(cuStreamCreate(&stream,
		                    blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
	return stream;
}

static double time_launches(CUstream stream, int count)
{
	double start = bench_nanoseconds(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < count; i++)
		MUST(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 32, 1, 1, 0, stream,
		                    params[i % ARGUMENT_SETS], nullptr));
	return (bench_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / count;
}

static void *measure(void *result)
{
	MUST(cuCtxSetCurrent(context));
	CUstream stream = choose_stream();

	time_launches(stream, 10 * ARGUMENT_SETS);
	pthread_barrier_wait(&warm);
	*(double *)result = time_launches(stream, LAUNCHES);
	return nullptr;
}

static double mean_over_threads(int count)
{
	pthread_t threads[THREADS_MAX];
	double results[THREADS_MAX];
	double sum = 0;

	MUST(pthread_barrier_init(&warm, nullptr, count));
	for (int i = 0; i < count; i++)
		MUST(pthread_create(&threads[i], nullptr, measure, &results[i]));
	for (int i = 0; i < count; i++) {
		MUST(pthread_join(threads[i], nullptr));
		sum += results[i];
	}
	return sum / count;
}

int main(int argc, char **argv)
{
	int threads = argc == 4 ? atoi(argv[2]) : 0;
	CUlibrary library;

	if (threads < 1 || threads > THREADS_MAX) {
		fputs("usage: launch_cost default|blocking|non-blocking THREADS ALLOCATIONS\n",
		      stderr);
		return 2;
	}
	int allocations = atoi(argv[3]);

	stream_kind = argv[1];
	context = bench_open(0);
	MUST(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
	MUST(cuLibraryGetKernel(&kernel, library, "idle"));
	for (int set = 0; set < ARGUMENT_SETS; set++)
		for (int i = 0; i < POINTERS; i++)
			params[set][i] = &arguments[set][i];
	if (allocations > 0)
		allocate_arguments(allocations);
	printf("%f\n", mean_over_threads(threads));
	return 0;
}
