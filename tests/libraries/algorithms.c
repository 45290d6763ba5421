/* cuBLASLt algorithms that the program names, and the library refuses. */
#include "tests/libraries/operations.h"

#include <cublasLt.h>

#define WITH_FEWER_SMS .needs = NEEDS_SIMULATOR, .env = "CUSHION_SMS=32"

static int run_with_clusters(cublasLtClusterShape_t shape, const struct operands *operands)
{
	cublasLtMatmulAlgo_t algo = {{shape}};
	void *handle = operation_create(&lt_matmul);

	diary_of("libcublasLt.so.13")->refuses_algorithms = true;
	lt_algorithm = &algo;

	int status = lt_matmul.run(handle, operands);

	lt_algorithm = nullptr;
	return status;
}

TEST(algorithm_with_large_clusters_is_replaced_and_runs_once, WITH_FEWER_SMS)
{
	gpu_open(0);
	struct operands operands = operands_make();

	EXPECT_EQ(run_with_clusters(CUBLASLT_CLUSTER_SHAPE_1x4x1, &operands), 0);
	struct result actual = operands_read(&operands, nullptr);
	struct result wanted = operation_reference(&lt_matmul, 1);

	result_expect(&actual, &wanted, "with the library's choice");
}

static void expect_refused(void)
{
	gpu_open(0);
	struct operands operands = operands_make();

	EXPECT_EQ(run_with_clusters(test_current()->argument, &operands),
	          CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_OF(refusal_of_pairs_stands, expect_refused, WITH_FEWER_SMS,
        .argument = CUBLASLT_CLUSTER_SHAPE_1x2x1)
TEST_OF(refusal_on_the_whole_gpu_stands, expect_refused, .needs = NEEDS_SIMULATOR,
        .argument = CUBLASLT_CLUSTER_SHAPE_1x4x1)
