/* What the watchdog must not report, and what its queries and markers must not disturb. */
#include "tests/scenarios/common/graphs.h"
#include "tests/scenarios/common/stalls.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

static void outlast(unsigned limits)
{
	usleep(limits * 1000 * HANG_AFTER_MS);
}

static void expect_silence(void)
{
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(log_count("hang", nullptr), 0);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

/* It never waits for its work, and the last of that has no marker. */
TEST(idle_process_is_not_reported, .env = WATCHED)
{
	gpu_open(0);
	launch_times(call_empty(), 1000, nullptr);
	launch_times(call_empty(), 1000, gpu_stream(0));
	launch_times(call_empty(), 10, CU_STREAM_PER_THREAD);
	CHECK(cuEventRecord(gpu_event(), CU_STREAM_PER_THREAD));
	outlast(10);
	expect_silence();
}

static void capture_slowly(void)
{
	gpu_open(0);

	CUstream stream = gpu_stream(0);
	trail_t *trail = trail_new();

	launch_times(call_empty(), 1000, nullptr);
	launch_times(call_empty(), 1000, stream);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	trail_append(trail, 2, stream);
	outlast(3);
	trail_append(trail, 3, stream);

	CUgraph graph = capture_end(stream);
	CUgraphNode nodes[2];

	list_nodes(graph, nodes, 2);
	CHECK(cuGraphLaunch(instantiate(graph), stream));
	expect_silence();
	EXPECT_EQ(*trail, 23);
}

TEST_OF(capture_is_neither_reported_nor_spoiled, capture_slowly, .env = WATCHED)
TEST_OF(capture_in_a_partition_is_neither_reported_nor_spoiled, capture_slowly,
        .env = WATCHED "CUSHION_SMS=32", .needs = NEEDS_SIMULATOR)
TEST_OF(traced_capture_is_neither_reported_nor_spoiled, capture_slowly,
        .env = WATCHED "CUSHION_TRACE=on", .needs = NEEDS_SIMULATOR)

static void stall_for_three_limits(struct stall stall)
{
	CHECK(kernel_launch(stall.spinner, nullptr));
	outlast(3);
	EXPECT_RESULT(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
	stall_release(&stall);
	expect_silence();
}

TEST(collective_that_waits_for_a_late_peer_is_not_reported, .env = WATCHED)
{
	gpu_open(0);
	stall_for_three_limits(stall_of_collective());
}

TEST(nothing_is_reported_with_the_watchdog_off, .env = "CUSHION_HANG_AFTER=off",
     .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	stall_for_three_limits(stall_new());
}

/* The host queues them all in a moment. Any 32 in a row take longer than the limit. */
TEST(deep_queue_of_slow_kernels_is_not_reported, .env = WATCHED)
{
	enum {
		COUNT = 200,
		SLOW_FROM = 140
	};

	gpu_open(0);

	struct stall stall = stall_new();
	volatile uint32_t *flags = gpu_alloc_host(COUNT * sizeof(*flags));
	CUfunction function = launchable(&stall.spinner);

	outlast(1);
	for (int i = 0; i < COUNT; i++)
		CHECK(kernel_launch_function(function,
		                             call_wait_flag(gpu_address(flags + i),
		                                            gpu_address(stall.flag), STALL_LIMIT),
		                             nullptr));
	for (int i = 0; i < COUNT; i++) {
		__atomic_store_n(flags + i, 1, __ATOMIC_RELEASE);
		if (i >= SLOW_FROM)
			usleep(1000 * HANG_AFTER_MS / 16);
	}
	expect_silence();
}

/* If markers took room in the driver's queue, or making one waited, the host would block here. */
TEST(host_can_queue_as_far_ahead_as_without_markers)
{
	gpu_open(0);

	struct stall stall = stall_new();

	CHECK(kernel_launch(stall.spinner, nullptr));
	usleep(5000);
	launch_times(stall.filler, 900, nullptr);
	stall_release(&stall);
	expect_silence();
	EXPECT_EQ(stall.flag[1], 1);
}

static void stop_during_a_kernel(void)
{
	struct stall stall = stall_new();

	CHECK(kernel_launch(stall.spinner, nullptr));
	usleep(1000 * HANG_AFTER_MS / 4);
	raise(SIGSTOP);
	stall_release(&stall);
	outlast(1);
	expect_silence();
}

TEST(time_while_stopped_does_not_count, .env = WATCHED, .needs = NEEDS_SIMULATOR)
{
	pid_t pid = child_start(stop_during_a_kernel);

	EXPECT_EQ(waitpid(pid, nullptr, WUNTRACED), pid);
	outlast(2);
	kill(pid, SIGCONT);
	EXPECT_EQ(child_status(pid), 0);
}

static void keep_the_gate_closed(void)
{
	struct stall stall = stall_new();

	AWAIT(!access("started", F_OK));
	CHECK(kernel_launch(stall.spinner, nullptr));
	test_write_file("closed", "");
	AWAIT(!access("finished", F_OK));
	stall_release(&stall);
	CHECK(cuCtxSynchronize());
}

/* The simulator's kernels take no time, so there the limit is shorter than one hold. */
TEST(time_at_the_gate_does_not_count, .env = "CUSHION_PRIORITY=urgent", .timeout = 30)
{
	pid_t urgent = child_start(keep_the_gate_closed);
	struct kernel_call calls[100];

	setenv("CUSHION_PRIORITY", "background", true);
	setenv("CUSHION_HANG_AFTER", test_on_simulator() ? "50ms" : "500ms", true);
	gpu_open(0);

	CUstream stream = gpu_stream(0);
	CUdeviceptr word = gpu_alloc(4);

	for (int i = 0; i < 100; i++)
		calls[i] = call_spin_write(word, 1, MICROSECONDS(500));

	CUgraphExec graph = instantiate_and_destroy(capture_calls(calls, 100, stream));

	test_write_file("started", "");
	AWAIT(!access("closed", F_OK));
	for (int i = 0; i < 3; i++) {
		launch_times(calls[0], 3, stream);
		CHECK(cuStreamSynchronize(stream));
		CHECK(cuGraphLaunch(graph, stream));
		CHECK(cuStreamSynchronize(stream));
	}
	AWAIT(strcmp(
		output_of(
			"unset LD_PRELOAD; '%s/cushion' metrics | grep -c '^cushion_held.* [0-9.]*[1-9]' || true",
			test_build_folder()),
		"0\n"));
	test_write_file("finished", "");
	EXPECT_EQ(child_status(urgent), 0);
	EXPECT_EQ(log_count("hang", nullptr), 0);
}
