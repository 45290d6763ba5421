/*
 * CUSHION_DEVICES keeps contexts off the other GPUs, and the log says who opened each.
 */
#include "tests/scenarios/common/two_gpus.h"

#include <errno.h>

#define ONLY_GPU_1 TWO_GPUS, .env = "CUSHION_DEVICES=1"

/* NVIDIA's runtime opens GPU 0 for a thread that has not set a device. */
static void pin_memory(void *pinned)
{
	gpu_open(0);
	*(uint32_t **)pinned = gpu_alloc_host(sizeof(uint32_t));
}

static void pin_from_a_new_thread(void)
{
	uint32_t *pinned;

	gpu_open(1);
	run_on_thread(pin_memory, &pinned);
	CHECK(kernel_launch(call_spin_write(gpu_address(pinned), 5, 0), nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*pinned, 5);
}

TEST(log_names_who_opened_each_context, TWO_GPUS)
{
	pin_from_a_new_thread();
	EXPECT(primary_is_active(0));
	EXPECT_EQ(log_count("context", program_invocation_short_name), 2);
	expect_no_finding();
}

TEST(pinning_works_with_no_context_on_an_excluded_gpu, ONLY_GPU_1)
{
	pin_from_a_new_thread();
	EXPECT(!primary_is_active(0));
	EXPECT_EQ(log_count("denied_device", program_invocation_short_name), 1);
}

TEST(extension_leaves_no_stray_context, .needs = NEEDS_TWO_GPUS | NEEDS_SIMULATOR,
     .env = "CUSHION_DEVICES=2")
{
	struct operands operands = operands_in(two_gpus_open().data);

	CHECK(kernel_launch(operands_accessor_call(&operands), nullptr));
	expect_last_launch_on(2);
	EXPECT(operands_added(&operands));
	EXPECT(!primary_is_active(0));
}

TEST(releasing_an_excluded_gpu_leaves_the_allowed_one_alone, ONLY_GPU_1)
{
	CUcontext allowed = gpu_open(1);
	struct operands operands = operands_in(allowed);

	gpu_open(0);
	CHECK(cuDevicePrimaryCtxRelease(0));
	CHECK(cuDevicePrimaryCtxReset(0));
	CHECK(cuCtxSetCurrent(allowed));
	CHECK(kernel_launch(operands_call(&operands), nullptr));
	EXPECT(operands_added(&operands));
}

TEST(new_context_on_an_excluded_gpu_is_refused, ONLY_GPU_1)
{
	CUcontext context;

	EXPECT_RESULT(gpu_try_context(&context, 0, 0), CUDA_ERROR_NOT_PERMITTED);
	EXPECT_EQ(log_count("denied_device", nullptr), 1);
	CHECK(gpu_try_context(&context, 1, 0));
}

TEST(list_that_matches_no_gpu_stops_the_program, .env = "CUSHION_DEVICES=63", .status = 125)
{
	cuInit(0);
}
