/* The watchdog names the oldest unfinished work. */
#include "policy/policy.h"
#include "tests/scenarios/common/graphs.h"
#include "tests/scenarios/common/neighbour.h"
#include "tests/scenarios/common/stalls.h"

#include <stdlib.h>

#define BEFORE 30
#define BEHIND 50
/* More than the driver queues on a stream, and than a track holds. */
#define FLOOD 3000

static struct stall queue_spinner_among_others(CUstream stream)
{
	struct stall stall = stall_new();

	launch_times(stall.filler, BEFORE, stream);
	CHECK(kernel_launch(stall.spinner, stream));
	launch_times(stall.filler, BEHIND, stream);
	return stall;
}

static void expect_spinner_named(void)
{
	EXPECT_EQ(log_count("hang", nullptr), 1);
	EXPECT_EQ(log_number("hang", "exact"), 1);
	EXPECT_FIELD("hang", "symbol", "wait_flag");
	EXPECT_FIELD("hang", "state", "running");
	EXPECT_FIELD("hang", "library", "hangs");
	EXPECT(log_number("hang", "stalled_ms") >= HANG_AFTER_MS);
}

static void stall_on(CUstream stream)
{
	struct stall stall = queue_spinner_among_others(stream);

	stall_release_when_reported(&stall);
	CHECK(cuStreamSynchronize(stream));
	expect_spinner_named();
	EXPECT_EQ(log_number("hang", "queued_count"), BEHIND);
	EXPECT_FIELD("hang", "queued", "50 times empty_kernel");
	EXPECT_EQ(log_number("hang", "thread"), gettid());
	EXPECT_FIELD("hang", "waits_in", "cuStreamSynchronize");
	EXPECT_FIELD("hang", "stack", "hangs+0x");
	EXPECT_FIELD("hang", "stack", "__libc_start_main");
	EXPECT_NO_PART(log_text("hang", "stack"), "libcushion");
	AWAIT(stderr_count("wait_flag finished on GPU 0"));
	EXPECT_FIELD("resumed", "work", "wait_flag");
	EXPECT_EQ(stderr_count("wait_flag (hangs) has not finished"), 1);
}

static void on_the_default_stream(void)
{
	scenario_open();
	stall_on(nullptr);
}

static void on_a_stream(void)
{
	scenario_open();
	stall_on(gpu_stream(CU_STREAM_NON_BLOCKING));
}

TEST_OF(spinner_is_named_on_the_default_stream, on_the_default_stream, .env = WATCHED)
TEST_OF(spinner_is_named_on_a_stream, on_a_stream, .env = WATCHED, .needs = NEEDS_SIMULATOR)
TEST_OF(spinner_is_named_in_a_merged_context, on_a_stream, .env = WATCHED,
        .argument = SETTING_MERGED)
TEST_OF(spinner_is_named_while_tracing, on_a_stream, .env = WATCHED "CUSHION_TRACE=on",
        .needs = NEEDS_SIMULATOR)
TEST_OF(spinner_is_named_on_the_oldest_driver, on_a_stream,
        .env = WATCHED "SIM_DRIVER_VERSION=11040", .needs = NEEDS_SIMULATOR)

TEST(spinner_is_named_in_a_partition, .env = WATCHED "CUSHION_SMS=32")
{
	on_the_default_stream();
	EXPECT_EQ(log_number("hang", "sms"), CAP);
}

TEST(spinner_is_named_on_a_per_thread_stream, .env = WATCHED, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	stall_on(CU_STREAM_PER_THREAD);
	EXPECT_FIELD("hang", "stream", "per-thread");
}

enum wait {
	ON_THE_CPU,
	IN_A_COPY,
	IN_A_FREE,
	FOR_AN_EVENT,
	FOR_ROOM_IN_THE_QUEUE,
	IN_A_LOAD,
};

static void stall_and_wait(enum wait wait)
{
	CUdeviceptr word = gpu_alloc(4);
	CUevent event = gpu_event();
	struct stall stall = queue_spinner_among_others(nullptr);

	stall_release_when_reported(&stall);
	switch (wait) {
	case IN_A_COPY:
		gpu_read(word);
		break;
	case IN_A_FREE:
		CHECK(cuMemFree(word));
		break;
	case FOR_AN_EVENT:
		CHECK(cuEventRecord(event, nullptr));
		CHECK(cuEventSynchronize(event));
		break;
	case FOR_ROOM_IN_THE_QUEUE:
		launch_times(stall.filler, FLOOD, nullptr);
		break;
	case IN_A_LOAD:
		CHECK(launch_from_module(call_read_global(word), nullptr));
		break;
	case ON_THE_CPU:
		AWAIT(__atomic_load_n(stall.flag, __ATOMIC_ACQUIRE));
	}
	CHECK(cuCtxSynchronize());
}

/* Some of these calls hold locks in the driver that the recorder's own queries may need. */
TEST(spinner_is_named_wherever_the_host_waits, .env = WATCHED)
{
	gpu_open(0);
	for (enum wait wait = ON_THE_CPU; wait <= IN_A_LOAD; wait++) {
		stall_and_wait(wait);
		EXPECT_EQ(log_count("hang", "\"symbol\":\"wait_flag\""), wait + 1);
	}
}

static void stall_in_a_launch(void)
{
	struct stall stall = stall_new();

	stall_release_when_reported(&stall);
	CHECK(kernel_launch(stall.spinner, nullptr));
	CHECK(cuCtxSynchronize());
	expect_spinner_named();
}

TEST(spinner_is_named_when_launches_block, .env = WATCHED "CUDA_LAUNCH_BLOCKING=1")
{
	gpu_open(0);
	stall_in_a_launch();
}

TEST(spinner_is_named_after_an_abandoned_capture, .env = WATCHED "CUDA_LAUNCH_BLOCKING=1",
     .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);

	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	capture_begin(stream);
	CHECK(cuStreamDestroy(stream));
	stall_in_a_launch();
}

/* Such a thread has no marker for each launch, and none at all after its last ones. */
TEST(spinner_is_a_candidate_in_a_launch_bound_loop, .env = WATCHED)
{
	gpu_open(0);

	struct stall stall = stall_new();

	*stall.flag = 1;
	launch_times(stall.spinner, 100, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	*stall.flag = 0;
	stall_release_when_reported(&stall);
	for (int i = 0; i < FLOOD / 10; i++) {
		launch_times(stall.filler, 10, nullptr);
		CHECK(cuStreamSynchronize(nullptr));
	}
	launch_times(stall.filler, 3, nullptr);
	CHECK(kernel_launch(stall.spinner, nullptr));
	launch_times(stall.filler, 3, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_FIELD("hang", log_number("hang", "exact") ? "symbol" : "candidates", "wait_flag");
}

static void stall_in_a_replay(void)
{
	gpu_open(0);

	struct stall stall = stall_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct kernel_call calls[BEFORE];

	for (int i = 0; i < BEFORE; i++)
		calls[i] = i == BEFORE / 2 ? stall.spinner : stall.filler;

	CUgraphExec graph = instantiate_and_destroy(capture_calls(calls, BEFORE, stream));

	stall_release_when_reported(&stall);
	CHECK(cuGraphLaunch(graph, stream));
	launch_times(stall.filler, BEHIND, stream);
	CHECK(cuStreamSynchronize(stream));
	EXPECT_FIELD("hang", "kind", "graph");
	EXPECT_FIELD("hang", "work", "of 30 kernels");
	EXPECT_FIELD("hang", "candidates", "wait_flag");
	EXPECT_FIELD("hang", "candidates", "empty_kernel");
}

TEST_OF(replay_is_named_with_its_kernels, stall_in_a_replay, .env = WATCHED,
        .needs = NEEDS_SIMULATOR)
TEST_OF(replay_is_named_in_a_partition, stall_in_a_replay, .env = WATCHED "CUSHION_SMS=32")

static void stall_other_streams(void)
{
	gpu_open(0);

	CUstream stalled = gpu_stream(0);
	CUstream follower = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUevent event = gpu_event();
	struct stall stall = queue_spinner_among_others(stalled);

	CHECK(cuEventRecord(event, stalled));
	CHECK(cuStreamWaitEvent(follower, event, 0));
	launch_times(stall.filler, 2, follower);
	launch_times(stall.filler, 2, nullptr);
	AWAIT(log_count("hang", nullptr));
	usleep(2000 * HANG_AFTER_MS);
	stall_release(&stall);
	CHECK(cuCtxSynchronize());
	expect_spinner_named();
	EXPECT_FIELD("hang", "waiting", "waits at cuStreamWaitEvent");
	EXPECT_FIELD("hang", "waiting", "the default stream of GPU 0 waits at empty_kernel");
}

TEST_OF(streams_that_only_wait_are_not_blamed, stall_other_streams, .env = WATCHED)
TEST_OF(streams_that_only_wait_are_not_blamed_in_a_partition, stall_other_streams,
        .env = WATCHED "CUSHION_SMS=32", .needs = NEEDS_SIMULATOR)

/* The limit for a wait on others is ten times as long. */
#define IMPATIENT .env = "CUSHION_HANG_AFTER=100ms", .needs = NEEDS_SIMULATOR

TEST(wait_for_a_value_has_its_own_wording, IMPATIENT)
{
	gpu_open(0);

	struct stall stall = stall_new();

	stall_release_when_reported(&stall);
	CHECK(cuStreamWaitValue32(nullptr, gpu_address(stall.flag), 1, CU_STREAM_WAIT_VALUE_EQ));
	CHECK(kernel_launch(stall.filler, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_FIELD("hang", "state", "waiting");
	EXPECT_FIELD("hang", "work", "cuStreamWaitValue32");
	EXPECT(log_number("hang", "stalled_ms") >= 1000);
}

TEST(collective_whose_peer_never_comes_has_its_own_wording, IMPATIENT)
{
	gpu_open(0);

	struct stall stall = stall_of_collective();

	stall_release_when_reported(&stall);
	CHECK(kernel_launch(stall.spinner, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_FIELD("hang", "state", "collective");
	EXPECT_FIELD("hang", "message", "is waiting for its peers");
	EXPECT(log_number("hang", "stalled_ms") >= 1000);
}

static void launch_from_new_stream(void *context)
{
	CHECK(cuCtxSetCurrent(context));

	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(kernel_launch(call_empty(), stream));
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuStreamDestroy(stream));
	CHECK(kernel_launch(call_empty(), nullptr));
}

TEST(spinner_is_named_after_hundreds_of_threads_and_streams, .env = WATCHED,
     .needs = NEEDS_SIMULATOR)
{
	CUcontext context = gpu_open(0);

	for (int i = 0; i < 300; i++)
		run_on_thread(launch_from_new_stream, context);
	stall_on(gpu_stream(0));
	EXPECT_EQ(log_count("unrecorded_stream", nullptr), 0);
}

TEST(health_and_dump_show_a_hang_until_it_ends, .env = WATCHED, .needs = NEEDS_SIMULATOR)
{
	command_install();
	gpu_open(0);

	struct stall stall = queue_spinner_among_others(nullptr);

	AWAIT(!strcmp(ps_column("health"), "hung "));
	EXPECT_PART(command_run(1, "cushion health"), "wait_flag (hangs) has not finished");
	EXPECT_PART(cushion_on("dump", getpid()), "STALLED  wait_flag (hangs)");
	EXPECT_PART(cushion_on("dump", getpid()), "queued   empty_kernel");
	EXPECT_PART(command_run(0, "cushion log"), "wait_flag");
	stall_release(&stall);
	CHECK(cuCtxSynchronize());
	AWAIT(log_count("resumed", nullptr));
	EXPECT_PART(cushion_on("health", getpid()), " ok");
}

static void hang_for_good(void)
{
	queue_spinner_among_others(nullptr);
	CHECK(cuCtxSynchronize());
}

TEST(exit_has_its_own_status_and_leaves_the_ring, .env = WATCHED "CUSHION_ON_HANG=exit",
     .needs = NEEDS_SIMULATOR)
{
	pid_t pid = child_start(hang_for_good);

	EXPECT_EQ(child_status(pid), POLICY_HANG_STATUS);
	expect_spinner_named();
	EXPECT_PART(cushion_on("dump", pid), "STALLED  wait_flag");
}

static void never_give_up(void)
{
	setenv("CUSHION_HANG_AFTER", "off", true);
}

TEST(exit_spares_another_mps_client, .env = WATCHED "CUSHION_ON_HANG=exit",
     .needs = NEEDS_MPS | NEEDS_REAL_GPU)
{
	struct neighbour other = neighbour_start(nullptr, never_give_up);

	EXPECT(neighbour_sms(&other));
	EXPECT_EQ(child_status(child_start(hang_for_good)), POLICY_HANG_STATUS);
	EXPECT(neighbour_sms(&other));
	EXPECT_EQ(log_count("fault", nullptr), 0);
}
