/* The first sticky error is reported with its candidates. No case here is an MPS client. */
#include "policy/policy.h"
#include "tests/scenarios/common/graphs.h"
#include "tests/scenarios/common/stalls.h"

#include <stdio.h>

#define LARGE (64 << 20)
/* It looks like an address, and nothing is there. */
#define NOWHERE 0x500000000000

static struct kernel_call write_to(CUdeviceptr address)
{
	return call_spin_write(address, 1, 0);
}

static void expect_fault(CUstream stream)
{
	EXPECT_RESULT(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
	EXPECT_EQ(log_count("fault", nullptr), 1);
	EXPECT_FIELD("fault", "error", "CUDA_ERROR_ILLEGAL_ADDRESS");
}

static void expect_pointer(CUdeviceptr address, const char *place)
{
	char line[128];

	snprintf(line, sizeof(line), "was passed %#llx, which is %s", address, place);
	EXPECT_FIELD("fault", "pointers", line);
}

static void use_after_free(void)
{
	gpu_open(0);

	CUdeviceptr live = gpu_alloc(4);
	CUdeviceptr freed = gpu_alloc(LARGE);
	char address[32];

	CHECK(kernel_launch(call_update(live, 1, 1, 0), nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	CHECK(cuMemFree(freed));
	CHECK(kernel_launch(call_add(live, live, freed + 4096, 1), nullptr));
	expect_fault(nullptr);
	EXPECT_EQ(log_number("fault", "candidate_count"), 1);
	EXPECT_FIELD("fault", "kernel", "add_kernel(float const*");
	EXPECT_FIELD("fault", "message", "the only candidate is add_kernel (faults)");
	expect_pointer(freed + 4096, "in freed memory");
	snprintf(address, sizeof(address), "%#llx", live);
	EXPECT_NO_PART(log_text("fault", "pointers"), address);
	EXPECT_EQ(stderr_count(nullptr), 1);
}

TEST_OF(freed_pointer_is_named_and_finished_work_is_no_candidate, use_after_free)
TEST_OF(freed_pointer_is_named_in_a_partition, use_after_free, IN_A_CAP, .needs = NEEDS_SIMULATOR)
TEST_OF(freed_pointer_is_named_while_tracing, use_after_free, .needs = NEEDS_SIMULATOR,
        .env = "CUSHION_TRACE=on")

TEST(all_unfinished_work_is_stated_as_candidates, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	CHECK(kernel_launch(write_to(gpu_alloc(4)), nullptr));

	struct stall stall = stall_new();

	CHECK(kernel_launch(stall.spinner, nullptr));
	CHECK(kernel_launch(write_to(NOWHERE), nullptr));
	launch_times(stall.filler, 5, nullptr);
	stall_release(&stall);
	expect_fault(nullptr);
	EXPECT_FIELD("fault", "message", "the candidates are ");
	EXPECT_FIELD("fault", "candidates", "spin_write");
	EXPECT_FIELD("fault", "candidates", "5 times empty_kernel");
	EXPECT_EQ(log_count("fault", "\"symbol\""), 0);
	expect_pointer(NOWHERE, "in no memory that CUDA knows");
	/* Its limit in nanoseconds is as large as an address. */
	EXPECT_NO_PART(log_text("fault", "pointers"), "wait_flag");
}

TEST(pointer_on_another_gpu_is_named, .needs = NEEDS_SIMULATOR | NEEDS_TWO_GPUS,
     .env = "CUSHION_GUARD=off")
{
	gpu_open(1);

	CUdeviceptr foreign = gpu_alloc(4);

	gpu_open(0);
	CHECK(kernel_launch(write_to(foreign), nullptr));
	expect_fault(nullptr);
	expect_pointer(foreign, "on GPU 1");
}

TEST(graph_is_named_with_its_kernels_as_candidates)
{
	gpu_open(0);

	CUstream stream = gpu_stream(0);
	CUdeviceptr word = gpu_alloc(4);
	struct kernel_call calls[100];

	for (int i = 0; i < 100; i++)
		calls[i] = i == 57 ? write_to(NOWHERE) : call_update(word, 1, 1, 0);
	CHECK(cuGraphLaunch(instantiate_and_destroy(capture_calls(calls, 100, stream)), stream));
	expect_fault(stream);
	EXPECT_FIELD("fault", "work", "of 100 kernels");
	EXPECT_FIELD("fault", "candidates", "spin_write");
	EXPECT_FIELD("fault", "candidates", "update");
}

TEST(health_fails_for_a_server_that_swallows_the_error, .needs = NEEDS_SIMULATOR)
{
	command_install();
	gpu_open(0);
	CHECK(kernel_launch(call_empty(), nullptr));
	EXPECT_PART(command_run(0, "cushion health"), " ok");
	CHECK(kernel_launch(write_to(NOWHERE), nullptr));
	for (int request = 0; request < 10; request++)
		expect_fault(nullptr);
	EXPECT_PART(command_run(1, "cushion health"), "faulted: GPU 0 faulted with");
	EXPECT_PART(cushion_on("dump", getpid()), "On the default stream of GPU 0: faulted");
}

static void fault_and_never_ask(void)
{
	CHECK(kernel_launch(write_to(NOWHERE), nullptr));
	sleep(20);
}

TEST(exit_ends_a_process_that_never_sees_the_error, .env = "CUSHION_ON_FAULT=exit")
{
	pid_t pid = child_start(fault_and_never_ask);

	EXPECT_EQ(child_status(pid), POLICY_FAULT_STATUS);
	EXPECT_FIELD("fault", "symbol", "spin_write");
	EXPECT_PART(cushion_on("dump", pid), "Reported: GPU 0 faulted");
}

TEST(error_that_the_context_survives_is_no_fault, .env = "CUSHION_ON_FAULT=exit",
     .needs = NEEDS_SIMULATOR)
{
	struct kernel_call too_wide = call_empty();

	gpu_open(0);
	too_wide.threads = 4096;
	EXPECT_RESULT(kernel_launch(too_wide, nullptr), CUDA_ERROR_INVALID_VALUE);
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(log_count("fault", nullptr), 0);
	EXPECT_NO_PART(cushion_on("dump", getpid()), "4096x1x1");
}
