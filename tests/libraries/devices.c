/* Handles and operands on different GPUs. */
#include "tests/libraries/operations.h"

#include <cublas_v2.h>

struct gpus {
	CUcontext context[2];
	struct operands operands[2];
};

/* Leaves GPU 0 current. With `peers`, each may reach the other's memory. */
static struct gpus open_gpus(bool peers)
{
	struct gpus gpus;

	for (int i = 1; i >= 0; i--) {
		gpus.context[i] = gpu_open(i);
		gpus.operands[i] = operands_make();
	}
	for (int i = 1; peers && i >= 0; i--) {
		CHECK(cuCtxSetCurrent(gpus.context[i]));
		if (cuCtxEnablePeerAccess(gpus.context[!i], 0))
			test_skip("the GPUs are not peers");
	}
	return gpus;
}

static void expect_runs(const struct operation *operation, const struct operands *operands,
                        int count)
{
	struct result result = operands_read(operands, nullptr);
	struct result wanted = operation_reference(operation, count);

	result_expect(&result, &wanted, operation->call);
}

static void follows_the_current_gpu(const struct operation *operation, bool peers)
{
	struct gpus gpus = open_gpus(peers);
	void *handle = operation_create(operation);

	for (int i = 0; i < 4; i++) {
		CHECK(cuCtxSetCurrent(gpus.context[i % 2]));
		EXPECT_EQ(operation->run(handle, &gpus.operands[i % 2]), 0);
	}
	EXPECT_EQ(log_count("rebind", "of GPU 0 on GPU 1") > 0, true);
	expect_runs(operation, &gpus.operands[1], 2);
	EXPECT_EQ(operation->destroy(handle), 0);
}

static void follows_without_peers(void)
{
	follows_the_current_gpu((const void *)test_current()->argument, false);
}

static void follows_with_peers(void)
{
	follows_the_current_gpu((const void *)test_current()->argument, true);
}

/* The handle and the current GPU are both the wrong one. */
static void follows_its_operands(void)
{
	const struct operation *operation = (const void *)test_current()->argument;
	struct gpus gpus = open_gpus(false);
	void *handle = operation_create(operation);

	EXPECT_EQ(operation->run(handle, &gpus.operands[1]), 0);
	EXPECT(gpu_current() == gpus.context[0]);
	EXPECT_EQ(log_count("wrong_gpu", operation->call), 1);
	EXPECT_EQ(log_count("wrong_gpu", nullptr), 1);
	CHECK(cuCtxSetCurrent(gpus.context[1]));
	expect_runs(operation, &gpus.operands[1], 1);
}

#define CASE(operation, suffix, function, peer)                                                    \
	TEST_OF(operation##_##suffix, function, .needs = NEEDS_TWO_GPUS, .env = "SIM_PEER=" #peer, \
	        .argument = (long)&operation)
#define HANDLE_CASES(operation)                                                                    \
	CASE(operation, follows_the_current_gpu, follows_without_peers, 0)                         \
	CASE(operation, follows_the_current_peer, follows_with_peers, 1)
#define GUARDED_CASES(operation)                                                                   \
	HANDLE_CASES(operation)                                                                    \
	CASE(operation, follows_its_operands, follows_its_operands, 0)

GUARDED_CASES(sgemm)
GUARDED_CASES(lt_matmul)
GUARDED_CASES(winograd)
GUARDED_CASES(graph)
HANDLE_CASES(sparse)
HANDLE_CASES(solve)

TEST(cudnn_handle_fails_on_another_gpu_without_cushion, .needs = NEEDS_SIMULATOR | NEEDS_TWO_GPUS,
     .without_shim = true)
{
	struct gpus gpus = open_gpus(false);
	void *handle = operation_create(&winograd);

	CHECK(cuCtxSetCurrent(gpus.context[1]));
	EXPECT(winograd.run(handle, &gpus.operands[1]));
}

TEST(handle_and_operands_of_another_gpu_need_no_twin, .needs = NEEDS_TWO_GPUS)
{
	struct gpus gpus = open_gpus(false);
	void *handle = operation_create(&sgemm);

	CHECK(cuCtxSetCurrent(gpus.context[1]));
	EXPECT_EQ(sgemm.run(handle, &gpus.operands[0]), 0);
	EXPECT_EQ(log_count("wrong_gpu", nullptr), 1);
	EXPECT_EQ(log_count("rebind", nullptr), 0);
	CHECK(cuCtxSetCurrent(gpus.context[0]));
	expect_runs(&sgemm, &gpus.operands[0], 1);
}

TEST(operands_on_two_gpus_are_refused, .needs = NEEDS_TWO_GPUS)
{
	struct gpus gpus = open_gpus(false);
	struct operands mixed = gpus.operands[0];
	void *handle = operation_create(&sgemm);

	mixed.weights = gpus.operands[1].weights;
	EXPECT_EQ(sgemm.run(handle, &mixed), CUBLAS_STATUS_EXECUTION_FAILED);
	EXPECT_EQ(log_count("refused_launch", sgemm.call), 1);
	EXPECT_EQ(sgemm.run(handle, &gpus.operands[0]), 0);
	expect_runs(&sgemm, &gpus.operands[0], 1);
}

TEST(deliberate_peer_operands_are_left_alone, .needs = NEEDS_TWO_GPUS)
{
	struct gpus gpus = open_gpus(true);
	struct operands mixed = gpus.operands[0];

	mixed.in = gpus.operands[1].in;
	EXPECT_EQ(sgemm.run(operation_create(&sgemm), &mixed), 0);
	expect_runs(&sgemm, &mixed, 1);
	EXPECT_EQ(stderr_count("cushion:"), 0);
}

TEST(workspace_stays_on_its_gpu, .needs = NEEDS_SIMULATOR | NEEDS_TWO_GPUS)
{
	struct gpus gpus = open_gpus(false);
	void *handle = operation_create(&sgemm);
	struct standin_diary *diary = diary_of("libcublasLt.so.13");

	diary->watching = true;
	for (int owner = 0; owner < 2; owner++) {
		CHECK(cuCtxSetCurrent(gpus.context[owner]));
		EXPECT_EQ(cublasSetWorkspace(handle, gpus.operands[owner].scratch, 4096), 0);
		for (int i = 0; i < 2; i++) {
			CHECK(cuCtxSetCurrent(gpus.context[i]));
			EXPECT_EQ(sgemm.run(handle, &gpus.operands[i]), 0);
			EXPECT(diary->latest.settings.workspace ==
			       (i == owner ? gpus.operands[i].scratch : nullptr));
		}
	}
}

TEST(generator_stays_on_its_gpu, .needs = NEEDS_TWO_GPUS)
{
	struct gpus gpus = open_gpus(false);
	void *handle = operation_create(&generate);

	for (int i = 0; i < 2; i++) {
		CHECK(cuCtxSetCurrent(gpus.context[i]));
		EXPECT_EQ(generate.run(handle, &gpus.operands[0]), 0);
	}
	EXPECT_EQ(stderr_count("keep one generator per GPU"), 1);
	CHECK(cuCtxSetCurrent(gpus.context[0]));
	expect_runs(&generate, &gpus.operands[0], 2);
}
