/*
 * What the first CUDA call does with the policy, and what a process leaves in the log.
 */
#include "tests/scenarios/common/scenario.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOPS .status = 125
#define OLD_DRIVER "SIM_DRIVER_VERSION=11040"

static void expect_quiet_log(void)
{
	EXPECT_EQ(log_count("start", nullptr), 1);
	EXPECT_EQ(log_count(nullptr, "\"message\""), 0);
	EXPECT_EQ(stderr_count("cushion:"), 0);
}

static void expect_three_launches_and_a_graph(void)
{
	expect_quiet_log();
	EXPECT_EQ(log_number("exit", "launches"), 3);
	EXPECT_EQ(log_number("exit", "graph_launches"), 1);
}

static void launch_one(void *context)
{
	CHECK(cuCtxSetCurrent(context));
	CHECK(kernel_launch(call_empty(), nullptr));
}

static void launch_here_on_a_thread_and_in_a_graph(void)
{
	launch_one(gpu_open(0));
	run_on_thread(launch_one, gpu_current());
	CHECK(cuGraphLaunch(gpu_capture(call_empty(), gpu_stream(0)), nullptr));
	CHECK(cuCtxSynchronize());
}

TEST_OF(healthy_run_is_quiet_and_counted, launch_here_on_a_thread_and_in_a_graph,
        .after = expect_three_launches_and_a_graph)
TEST_OF(healthy_run_in_a_cap_is_quiet_and_counted, launch_here_on_a_thread_and_in_a_graph, IN_A_CAP,
        .after = expect_three_launches_and_a_graph)

static void run_on_the_whole_gpu(void)
{
	gpu_open(0);
	EXPECT(shown_sms() > CAP);
	EXPECT_EQ(sms_seen(nullptr), shown_sms());
}

static void expect_no_log(void)
{
	EXPECT_EQ(log_count(nullptr, nullptr), 0);
}

TEST_OF(no_policy_leaves_the_whole_gpu, run_on_the_whole_gpu, .after = expect_quiet_log)
TEST_OF(disable_passes_everything_through, run_on_the_whole_gpu,
        .env = "CUSHION_SMS=32 CUSHION_DISABLE=1", .after = expect_no_log)

static void run_in_the_cap(void)
{
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), CAP);
}

static void write_policy(void)
{
	test_write_file("gpu.env", "export CUSHION_SMS = \"32\"\r\n");
}

static void write_misspelt_policy(void)
{
	test_write_file("gpu.env", "# shared GPU\nCUSHION_SM=32\n");
}

static void expect_file_and_line(void)
{
	EXPECT_EQ(stderr_count("gpu.env:2:"), 1);
}

static void initialise(void)
{
	cuInit(0);
}

TEST_OF(policy_file_sets_the_cap, run_in_the_cap, .env = "CUSHION_POLICY=gpu.env",
        .before = write_policy)
TEST_OF(misspelt_policy_stops_the_first_call, initialise, .env = "CUSHION_POLICY=gpu.env", STOPS,
        .before = write_misspelt_policy, .after = expect_file_and_line)
TEST_OF(missing_policy_stops_the_first_call, initialise, .env = "CUSHION_POLICY=gpu.env", STOPS)
TEST_OF(unwritable_log_does_not_stop_the_program, run_in_the_cap,
        .env = "CUSHION_SMS=32 CUSHION_LOG_DIR=/dev/null/log")

static void expect_version_named(void)
{
	EXPECT_EQ(stderr_count("12.5"), 1);
}

TEST_OF(limit_on_an_old_driver_stops_the_first_call, initialise,
        .env = OLD_DRIVER " CUSHION_SMS=32", .needs = NEEDS_SIMULATOR, STOPS,
        .after = expect_version_named)
TEST_OF(old_driver_runs_without_a_limit, run_on_the_whole_gpu, .env = OLD_DRIVER,
        .needs = NEEDS_SIMULATOR, .after = expect_quiet_log)

TEST(functions_that_an_old_driver_lacks_stay_absent, .env = OLD_DRIVER, .needs = NEEDS_SIMULATOR)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	gpu_open(0);
	EXPECT(dlsym(driver, "cuLaunchKernel"));
	EXPECT(!dlsym(driver, "cuLaunchKernelEx"));
	EXPECT(!dlsym(driver, "cuGetProcAddress_v2"));
	EXPECT(!dlsym(RTLD_DEFAULT, "cuLaunchKernelEx"));
	EXPECT(dlerror());
}

static void run_in_child(void (*function)(void))
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		if (function)
			function();
		exit(0);
	}
	EXPECT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);
}

TEST(child_forked_before_cuda_gets_the_cap_and_its_own_log, IN_A_CAP)
{
	run_in_child(run_in_the_cap);
	run_in_the_cap();
	EXPECT_EQ(log_count("start", nullptr), 2);
}

TEST(child_forked_after_cuda_leaves_its_parent_alone, IN_A_CAP)
{
	run_in_the_cap();
	unsigned records = log_count(nullptr, nullptr);

	run_in_child(nullptr);
	EXPECT_EQ(log_count(nullptr, nullptr), records);
	EXPECT_EQ(sms_seen(nullptr), CAP);
}
