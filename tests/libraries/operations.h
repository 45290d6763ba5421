/*
 * One piece of work for each library, behind one interface. Most add to `out`, so a result shows
 * whether every call ran, and in which order.
 */
#pragma once

#include "tests/libraries/standins/standin.h"
#include "tests/support/gpu.h"

/* The side of the square matrices. */
#define SIDE 64

struct operands {
	float *in;
	/* Close to the identity matrix. */
	float *weights;
	float *out;
	/* Zeroed. */
	char *scratch;
	size_t scratch_size;
};

/* The functions return the library's status. */
struct operation {
	/* The function that does the work. */
	const char *call;
	int (*create)(void **handle);
	int (*set_stream)(void *handle, CUstream stream);
	int (*run)(void *handle, const struct operands *operands);
	int (*destroy)(void *handle);
};

/* Adapts a library's three functions, as PREFIX_create and so on. */
#define HANDLE_FUNCTIONS(prefix, create, set_stream, destroy)                                      \
	static int prefix##_create(void **handle)                                                  \
	{                                                                                          \
		return (int)create((void *)handle);                                                \
	}                                                                                          \
	static int prefix##_set_stream(void *handle, CUstream stream)                              \
	{                                                                                          \
		return (int)set_stream(handle, stream);                                            \
	}                                                                                          \
	static int prefix##_destroy(void *handle)                                                  \
	{                                                                                          \
		return (int)destroy(handle);                                                       \
	}

#define OPERATION(call, prefix, run)                                                               \
	{call, prefix##_create, prefix##_set_stream, run, prefix##_destroy}

extern const struct operation sgemm, lt_matmul, lt_with_cublas_handle, sparse, solve, generate, fft;
extern const struct operation implicit_gemm, fft_tiling, winograd, graph;

/* The cublasLtMatmulAlgo_t that cuBLASLt's operations name, or null. */
extern const void *lt_algorithm;

size_t operands_scratch_size(void);

/* In the current context, with the same values each time. */
struct operands operands_make(void);

struct result {
	float values[OPERAND_FLOATS];
};

/* Reads `out` through `stream`, and waits for nothing else. */
struct result operands_read(const struct operands *operands, CUstream stream);

/* Queues a late change of `in`, which work that is out of order would miss. */
void operands_disturb(const struct operands *operands, CUstream stream, float value);

/* Ends the case unless the two agree to rounding. */
void result_expect(const struct result *actual, const struct result *wanted, const char *when);

/* What `count` calls give on fresh operands with a fresh handle, in the current context. */
struct result operation_reference(const struct operation *operation, int count);

void *operation_create(const struct operation *operation);

/* The diary of a stand-in library. */
struct standin_diary *diary_of(const char *soname);

size_t free_memory(void);
