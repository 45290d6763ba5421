/* What the ring holds, and what cushion dump and cushion trace make of it. */
#include "recorder/ring.h"
#include "tests/scenarios/common/graphs.h"
#include "tests/scenarios/common/stalls.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define RING "\"$CUSHION_RUN_DIR\"/ring-*"
#define SECRET "tensor contents!"

static void work_of_each_kind(void)
{
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr data = gpu_alloc(4096);
	CUevent event = gpu_event();
	CUgraphExec graph = gpu_capture(call_empty(), stream);

	CHECK(cuMemcpyHtoD(data, SECRET, sizeof(SECRET)));
	CHECK(kernel_launch(call_add(data, data, data, 1000), nullptr));
	CHECK(cuEventRecord(event, nullptr));
	CHECK(cuStreamWaitEvent(stream, event, 0));
	CHECK(cuGraphLaunch(graph, stream));
	launch_times(call_spin_write(data, 1, MILLISECONDS(2)), 5, stream);
	CHECK(cuCtxSynchronize());
}

static void expect_each_kind(const char *dump)
{
	EXPECT_PART(dump, "On the default stream of GPU 0: idle");
	EXPECT_PART(dump, "cuMemcpyHtoD");
	EXPECT_PART(dump, ", 17 bytes");
	EXPECT_PART(dump, "done     add_kernel (rings), grid 4x1x1, block 256x1x1");
	EXPECT_PART(dump, "cuStreamWaitEvent, event 0x");
	EXPECT_PART(dump, " of 1 kernel");
}

TEST(dump_shows_a_live_process_and_the_ring_holds_no_data, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	work_of_each_kind();
	expect_each_kind(cushion_on("dump", getpid()));
	EXPECT_PART(cushion_on("dump", getpid()), "is running");
	EXPECT_PART(command_run(1, "grep -c '" SECRET "' " RING), "0");
	EXPECT_PART(command_run(0, "stat -c %a " RING), "600");
}

static void work_and_get_killed(void)
{
	work_of_each_kind();
	raise(SIGKILL);
}

static pid_t leave_a_ring(void)
{
	pid_t pid = child_start(work_and_get_killed);

	EXPECT_EQ(child_status(pid), 128 + SIGKILL);
	command_install();
	return pid;
}

TEST(ring_survives_sigkill)
{
	pid_t pid = leave_a_ring();

	expect_each_kind(cushion_on("dump", pid));
	EXPECT_PART(command_run(0, "cushion dump " RING), "has ended");
}

TEST(healthy_exit_leaves_no_ring, .needs = NEEDS_SIMULATOR)
{
	char line[64];

	command_install();

	pid_t pid = child_start(work_of_each_kind);

	EXPECT_EQ(child_status(pid), 0);
	snprintf(line, sizeof(line), "cushion dump %d", pid);
	EXPECT_PART(command_run(1, line), "has no ring of process");
	command_run(1, "test -e " RING);
}

TEST(ring_keeps_its_size_and_the_newest_work, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	launch_times(call_empty(), 1, nullptr);

	long size = atol(command_run(0, "stat -c %s " RING));

	launch_times(call_empty(), 3 * RING_CAPACITY, nullptr);
	CHECK(kernel_launch(call_spin_write(gpu_alloc(4), 1, 0), nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(atol(command_run(0, "stat -c %s " RING)), size);
	EXPECT_PART(cushion_on("dump", getpid()), "spin_write");
}

TEST(hang_is_reported_with_no_room_for_the_file, .env = WATCHED, .needs = NEEDS_SIMULATOR)
{
	EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){32768, 32768}), 0);
	gpu_open(0);

	struct stall stall = stall_new();

	stall_release_when_reported(&stall);
	CHECK(kernel_launch(stall.spinner, nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_FIELD("hang", "symbol", "wait_flag");
}

TEST(wide_launch_is_recorded_with_the_sms_that_it_got, IN_A_CAP)
{
	gpu_open(0);

	CUdeviceptr state = gpu_alloc(sizeof(struct barrier_state));

	CHECK(launch_cooperatively(call_grid_barrier(state, 4 * CAP, STALL_LIMIT), nullptr));
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuCtxSynchronize());

	const char *dump = cushion_on("dump", getpid());

	EXPECT_PART(dump, "done     grid_barrier (rings), grid 128x1x1, block 1024x1x1\n");
	EXPECT_PART(strstr(dump, "grid_barrier"), "block 1x1x1, on 32 SMs\n");
	EXPECT_NO_PART(strstr(dump, "On the default") + 1, "\nOn ");
}

/* check_trace.py prints each slice's name and microseconds. */
static const char *checked_trace(void)
{
	return output_of("unset LD_PRELOAD; cushion trace " RING
	                 " | python3 '%s/tests/scenarios/programs/check_trace.py'",
	                 test_build_folder());
}

static void trace_work(void)
{
	command_install();
	EXPECT_EQ(child_status(child_start(work_of_each_kind)), 0);

	const char *slices = checked_trace();
	unsigned count = 0;

	EXPECT_PART(slices, "add_kernel ");
	for (; (slices = strstr(slices + 1, "spin_write ")); count++)
		EXPECT(test_on_simulator() || atof(strchr(slices, ' ')) >= 1950);
	EXPECT_EQ(count, 5);
}

TEST_OF(trace_has_a_slice_for_each_launch, trace_work, .env = "CUSHION_TRACE=on",
        .needs = NEEDS_SIMULATOR)
TEST_OF(trace_has_a_slice_for_each_launch_in_a_partition, trace_work,
        .env = "CUSHION_TRACE=on CUSHION_SMS=32")

TEST(trace_without_device_times_says_how_to_get_them, .needs = NEEDS_SIMULATOR)
{
	leave_a_ring();
	EXPECT(!*checked_trace());
	EXPECT_EQ(stderr_count("CUSHION_TRACE=on"), 1);
}

TEST(names_stay_text, .needs = NEEDS_SIMULATOR, .env = "CUSHION_TRACE=on")
{
	leave_a_ring();
	command_run(0, "LC_ALL=C sed -i 's/spin_write/\\x1b[2J\"\\n\\\\\\xff%s/' " RING);
	EXPECT_PART(command_run(0, "cushion dump " RING), "\\x1b[2J\"\\x0a");
	EXPECT_NO_PART(checked_trace(), "\e");
}

TEST(damaged_ring_gives_what_is_left_and_says_so, .needs = NEEDS_SIMULATOR)
{
	static const struct {
		const char *damage;
		int status;
		const char *message;
	} cases[] = {
		{"truncate -s -131072 copy", 0, "is damaged or cut short; left out 7 entries"},
		{"truncate -s -131072 copy", 0, "add_kernel"},
		{"truncate -s 65536 copy", 0, "is damaged or cut short"},
		{"truncate -s 100 copy", 1, "cut short in its header"},
		{"truncate -s 0 copy", 1, "it is empty"},
		{"echo some other file >copy", 1, "not one of Cushion's rings"},
		{"printf x | dd of=copy bs=1 seek=16 conv=notrunc", 1, "it has version 120"},
		{"printf x | dd of=copy bs=1 seek=32 conv=notrunc", 1, "its header is damaged"},
		{"rm copy; mkfifo copy", 1, "not a plain file"},
		{"rm copy", 1, "cannot open copy: No such file"},
	};

	leave_a_ring();
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		command_run(0, "rm -f copy; cp " RING " copy");
		command_run(0, cases[i].damage);
		EXPECT_PART(command_run(cases[i].status, "cushion dump copy"), cases[i].message);
		EXPECT_PART(command_run(cases[i].status, "cushion trace copy"), cases[i].message);
	}
}
