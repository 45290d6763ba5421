/*
 * Prints the nanoseconds that a cuBLAS call with nothing to compute takes: through the handle's own
 * context, and then under a second one, where Cushion uses a twin.
 */
#include "tests/bench/bench.h"

#include <cublas_v2.h>

#define CALLS 200000
#define ROUNDS 10

/* The best round counts, since interference only adds time. */
static double time_calls(cublasHandle_t handle, CUdeviceptr memory)
{
	const float one = 1;
	float *matrix = (float *)memory;
	double best = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		double start = bench_nanoseconds(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < CALLS; i++)
			MUST(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 1, 1, &one, matrix, 1,
			                 matrix, 1, &one, matrix, 1));

		double each = (bench_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;

		best = each < best ? each : best;
	}
	return best;
}

int main(void)
{
	cublasHandle_t handle;
	CUdeviceptr memory;
	CUcontext second;

	bench_open(0);
	MUST(cuMemAlloc(&memory, sizeof(float)));
	MUST(cublasCreate(&handle));
	printf("%f\n", time_calls(handle, memory));
	MUST(cuCtxCreate(&second, nullptr, 0, 0));
	printf("%f\n", time_calls(handle, memory));
	return 0;
}
