/*
 * What each CUSHION_GUARD mode does, and the launches that the guard must leave alone.
 */
#include "tests/scenarios/common/two_gpus.h"

/* A launch that is left on the wrong GPU faults, which is not for real hardware. */
#define FAULTS .needs = NEEDS_TWO_GPUS | NEEDS_SIMULATOR

static CUresult launch_far_operands(void)
{
	struct operands operands = operands_in(two_gpus_open().data);

	return kernel_launch(operands_call(&operands), nullptr);
}

TEST(error_refuses_what_fix_would_move, TWO_GPUS, .env = "CUSHION_GUARD=error")
{
	EXPECT(launch_far_operands());
	CHECK(cuCtxSynchronize());
	expect_finding("refused_launch", KERNEL_ADD);
}

TEST(warn_only_reports, FAULTS, .env = "CUSHION_GUARD=warn")
{
	CHECK(launch_far_operands());
	expect_last_launch_on(0);
	expect_finding("wrong_gpu", KERNEL_ADD);
}

TEST(off_does_nothing, FAULTS, .env = "CUSHION_GUARD=off")
{
	CHECK(launch_far_operands());
	expect_last_launch_on(0);
	expect_no_finding();
}

static void launch_on_peer_memory(void)
{
	bool is_strict = test_current()->argument;
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_in(gpus.data);

	two_gpus_enable_peer(&gpus);
	CHECK(kernel_launch(operands_call(&operands), nullptr));
	expect_last_launch_on(is_strict ? gpus.data_gpu : 0);
	CHECK(cuCtxSynchronize());
	EXPECT(operands_added(&operands));
	expect_finding(is_strict ? "wrong_gpu" : "peer_launch", KERNEL_ADD);
}

TEST_OF(fix_reports_a_launch_that_is_all_on_a_peer, launch_on_peer_memory, TWO_GPUS)
TEST_OF(strict_moves_a_launch_that_is_all_on_a_peer, launch_on_peer_memory, TWO_GPUS,
        .env = "CUSHION_GUARD=strict", .argument = true)

static void expect_left_alone(struct kernel_call call)
{
	CHECK(kernel_launch(call, nullptr));
	expect_last_launch_on(0);
	CHECK(cuCtxSynchronize());
	expect_no_finding();
}

#define STRICT TWO_GPUS, .env = "CUSHION_GUARD=strict"

TEST(deliberate_peer_access_is_left_alone_until_it_is_disabled, STRICT)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_in(gpus.current);

	two_gpus_enable_peer(&gpus);
	operands.left = operands_in(gpus.data).left;
	expect_left_alone(operands_call(&operands));
	EXPECT(operands_added(&operands));
	CHECK(cuCtxDisablePeerAccess(gpus.data));
	EXPECT(kernel_launch(operands_call(&operands), nullptr));
}

TEST(collective_is_left_alone, STRICT)
{
	struct two_gpus gpus = two_gpus_open();

	two_gpus_enable_peer(&gpus);
	CHECK(cuCtxPushCurrent(gpus.data));
	CUdeviceptr state = gpu_alloc(sizeof(struct barrier_state));

	CHECK(cuCtxPopCurrent(nullptr));
	expect_left_alone(call_nccl(state, 1, SLOW));
}

/* With one element, the stride is never used, and may hold anything. */
TEST(stale_pointer_in_a_struct_is_left_alone, STRICT)
{
	struct two_gpus gpus = two_gpus_open();
	CUdeviceptr stale = operands_in(gpus.data).left;
	struct accessor near = {1, operands_in(gpus.current).sum, stale};

	expect_left_alone(call_add_accessors(near, near, near));
}

TEST(launch_on_the_other_gpus_stream_is_left_alone, STRICT)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_in(gpus.data);

	CHECK(cuCtxPushCurrent(gpus.data));
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);

	CHECK(cuCtxPopCurrent(nullptr));
	CHECK(kernel_launch(operands_call(&operands), stream));
	EXPECT(operands_added(&operands));
	expect_no_finding();
}

TEST(freed_address_is_forgotten, STRICT)
{
	struct operands freed = operands_in(two_gpus_open().data);
	struct accessor empty = {0, freed.left, 1};
	struct kernel_call call = call_add_accessors(empty, empty, empty);

	CHECK(cuMemFree(freed.left));
	call.blocks = 1;
	expect_left_alone(call);
}
