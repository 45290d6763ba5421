/* Handles made under one context and used under a second, for each library and kind of stream. */
#include "tests/libraries/operations.h"

#include <stdio.h>
#include <string.h>

enum stream_kind {
	DEFAULT_STREAM,
	STREAM_OF_FIRST,
	STREAM_OF_SECOND,
	STREAM_KINDS
};

struct contexts {
	CUcontext first;
	CUcontext second;
	CUstream streams[STREAM_KINDS];
};

struct results {
	struct result away;
	struct result back;
};

static struct contexts open_contexts(void)
{
	struct contexts contexts = {.first = gpu_open(0)};

	contexts.streams[STREAM_OF_FIRST] = gpu_stream(CU_STREAM_NON_BLOCKING);
	contexts.second = gpu_context(0, 0);
	contexts.streams[STREAM_OF_SECOND] = gpu_stream(CU_STREAM_NON_BLOCKING);
	CHECK(cuCtxSetCurrent(contexts.first));
	return contexts;
}

static void step(const struct operation *operation, void *handle, const struct operands *operands,
                 CUstream stream, float value)
{
	operands_disturb(operands, stream, value);
	EXPECT_EQ(operation->run(handle, operands), 0);
}

/* One step at home, two under `away` and one more at home. */
static struct results travel(const struct operation *operation, CUcontext away, CUstream stream)
{
	CUcontext home = gpu_current();
	struct operands operands = operands_make();
	void *handle = operation_create(operation);
	struct results results;

	EXPECT_EQ(operation->set_stream(handle, nullptr), 0);
	step(operation, handle, &operands, nullptr, 100);
	if (stream)
		CHECK(cuStreamSynchronize(nullptr));

	CHECK(cuCtxSetCurrent(away));
	EXPECT_EQ(operation->set_stream(handle, stream), 0);
	step(operation, handle, &operands, stream, 200);
	step(operation, handle, &operands, stream, 400);
	results.away = operands_read(&operands, stream);

	CHECK(cuCtxSetCurrent(home));
	step(operation, handle, &operands, stream, 800);
	results.back = operands_read(&operands, stream);
	EXPECT_EQ(operation->destroy(handle), 0);
	return results;
}

static void expect_results_of_one_context(const struct operation *operation,
                                          const struct contexts *contexts)
{
	unsigned repairs = log_count("rebind", nullptr);
	struct results wanted = travel(operation, contexts->first, nullptr);

	EXPECT(wanted.away.values[0] != wanted.back.values[0]);
	EXPECT_EQ(log_count("rebind", nullptr), repairs);
	for (int kind = 0; kind < STREAM_KINDS; kind++) {
		printf("%s with stream kind %d\n", operation->call, kind);

		struct results results =
			travel(operation, contexts->second, contexts->streams[kind]);

		result_expect(&results.away, &wanted.away, "under the second context");
		result_expect(&results.back, &wanted.back, "back under the first");
	}
	if (strstr(test_current()->env, "native"))
		EXPECT(log_count("rebind", operation->call));
	else
		EXPECT_EQ(log_count("rebind", nullptr), 0);
}

/* A library takes seconds to load, so each case has a list of operations. */
static void give_the_results_of_one_context(void)
{
	const struct operation *const *operations = (const void *)test_current()->argument;
	struct contexts contexts = open_contexts();

	while (*operations)
		expect_results_of_one_context(*operations++, &contexts);
}

static const struct operation *const products[] = {&sgemm, &lt_with_cublas_handle, &lt_matmul,
                                                   nullptr};
static const struct operation *const convolutions[] = {&implicit_gemm, &fft_tiling, &winograd,
                                                       &graph, nullptr};
static const struct operation *const other_libraries[] = {&sparse, &solve, &generate, &fft,
                                                          nullptr};

#define CASE(list, suffix, ...)                                                                    \
	TEST_OF(list##_##suffix, give_the_results_of_one_context, .argument = (long)list,          \
	        __VA_ARGS__)
#define CASES(list)                                                                                \
	CASE(list, follow_a_native_context, .env = "CUSHION_CONTEXTS=native")                      \
	CASE(list, follow_a_merged_context, .env = "CUSHION_CONTEXTS=merge")                       \
	CASE(list, follow_a_context_under_an_sm_limit, .env = "CUSHION_SMS=32")                    \
	CASE(list, follow_a_context_on_cuda_11_4, .needs = NEEDS_SIMULATOR,                        \
	     .env = "CUSHION_CONTEXTS=native SIM_DRIVER_VERSION=11040")

CASES(products)
CASES(convolutions)
CASES(other_libraries)

/* A failure can spoil a later call at home, so those come first. */
TEST(calls_fail_under_a_second_context_without_cushion, .without_shim = true)
{
	const struct operation *operations[] = {&sgemm, &implicit_gemm, &fft_tiling, &winograd};
	struct contexts contexts = open_contexts();
	struct operands operands = operands_make();
	void *handles[4][STREAM_KINDS];
	int failures = 0;

	for (int i = 0; i < 4; i++) {
		for (int kind = 0; kind < STREAM_KINDS; kind++) {
			handles[i][kind] = operation_create(operations[i]);
			EXPECT_EQ(operations[i]->run(handles[i][kind], &operands), 0);
		}
	}
	CHECK(cuCtxSynchronize());
	CHECK(cuCtxSetCurrent(contexts.second));
	for (int i = 0; i < 4; i++) {
		for (int kind = 0; kind < STREAM_KINDS; kind++) {
			int status =
				operations[i]->set_stream(handles[i][kind], contexts.streams[kind])
					?: operations[i]->run(handles[i][kind], &operands);

			printf("%s: status %d\n", operations[i]->call, status);
			failures += status != 0;
		}
	}
	EXPECT(failures >= 6);
}

TEST(handle_of_a_private_context_convolves_under_the_primary_one)
{
	CUcontext primary = gpu_open(0);
	struct result wanted = operation_reference(&winograd, 1);
	struct operands operands = operands_make();

	gpu_context(0, 0);

	void *handle = operation_create(&winograd);

	CHECK(cuCtxSetCurrent(primary));
	EXPECT_EQ(winograd.run(handle, &operands), 0);

	struct result result = operands_read(&operands, nullptr);

	result_expect(&result, &wanted, "under the primary context");
	EXPECT_EQ(stderr_count("contexts called cudnnConvolutionForward with a cuDNN handle"), 1);
}
