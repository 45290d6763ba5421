/*
 * CUSHION_MEMORY across processes: who shares a cap, what a death gives back, and what NVML shows.
 */
#include "shim/cap/nvml.h"
#include "tests/scenarios/common/memory.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CAPPED .env = "CUSHION_MEMORY=500M"
#define SIMULATED .needs = NEEDS_SIMULATOR

struct holder {
	FILE *output;
	pid_t pid;
	size_t held;
	size_t total;
};

/* Started again with HOLD=MIB, this program takes up to PIECES blocks of that size, and waits. */
[[gnu::constructor]] static void hold_if_asked(void)
{
	const char *asked = getenv("HOLD");
	CUdeviceptr address;
	size_t held = 0;

	if (!asked)
		return;
	gpu_open(0);
	for (int left = atoi(getenv("PIECES") ?: "1");
	     left && !cuMemAlloc(&address, MIB(atoi(asked))); left--)
		held += atoi(asked);
	printf("%d %zu %zu\n", getpid(), held, total_mib(0));
	fflush(stdout);
	for (;;)
		pause();
}

static FILE *holder_start(const char *environment)
{
	char command[256];

	snprintf(command, sizeof(command), "%s exec /proc/%d/exe", environment, getpid());
	return popen(command, "re");
}

static struct holder holder_meet(FILE *output)
{
	struct holder holder = {.output = output};

	EXPECT(output &&
	       fscanf(output, "%d %zu %zu", &holder.pid, &holder.held, &holder.total) == 3);
	return holder;
}

static struct holder holder_new(const char *environment)
{
	return holder_meet(holder_start(environment));
}

static void holder_kill(struct holder holder)
{
	kill(holder.pid, SIGKILL);
	pclose(holder.output);
}

#define NVML(library, name) ((typeof(name) *)dlsym(library, #name))

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **gpu);

static void expect_in_nvml(size_t total, size_t used)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_GLOBAL), *gpu;
	struct nvml_memory_v2 second = {.version = NVML_MEMORY_V2};
	struct nvml_memory first;

	EXPECT(library);
	EXPECT_EQ(NVML(library, nvmlInit_v2)(), 0);
	EXPECT_EQ(NVML(library, nvmlDeviceGetHandleByIndex_v2)(0, &gpu), 0);
	EXPECT_EQ(NVML(library, nvmlDeviceGetMemoryInfo)(gpu, &first), 0);
	EXPECT_EQ(NVML(RTLD_DEFAULT, nvmlDeviceGetMemoryInfo_v2)(gpu, &second), 0);
	EXPECT_EQ(first.total, MIB(total));
	EXPECT_EQ(first.used, MIB(used));
	EXPECT_EQ(first.free, MIB(total - used));
	EXPECT_EQ(second.total - second.reserved, second.used + second.free);
	EXPECT_EQ(second.total, first.total);
	EXPECT_EQ(second.free, first.free);
}

TEST(second_child_is_refused_until_the_first_is_killed, CAPPED)
{
	struct holder first = holder_new("HOLD=400");
	struct holder second = holder_new("HOLD=400");

	EXPECT_EQ(first.held, 400);
	EXPECT_EQ(second.held, 0);
	expect_in_nvml(500, 400);
	holder_kill(second);

	gpu_open(0);
	EXPECT_EQ(free_mib(), 100);
	EXPECT_FULL(try_mib(400));
	holder_kill(first);
	EXPECT_EQ(free_mib(), 500);
	gpu_alloc(MIB(2));
	CHECK(try_mib(498));
	expect_in_nvml(500, 2);
}

TEST(stopped_member_holds_up_no_one, CAPPED, SIMULATED)
{
	kill(holder_new("HOLD=400").pid, SIGSTOP);
	EXPECT_EQ(holder_new("HOLD=100").held, 100);
}

TEST(racing_children_get_exactly_the_cap, CAPPED, SIMULATED)
{
	FILE *outputs[4];
	size_t held = 0;

	for (int i = 0; i < 4; i++)
		outputs[i] = holder_start("HOLD=2 PIECES=1000");
	for (int i = 0; i < 4; i++)
		held += holder_meet(outputs[i]).held;
	EXPECT_EQ(held, 500);
}

TEST(separate_jobs_have_separate_caps, SIMULATED)
{
	EXPECT_EQ(holder_new("CUSHION_MEMORY=500M HOLD=400").held, 400);
	EXPECT_EQ(holder_new("CUSHION_MEMORY=500M HOLD=400").held, 400);
}

TEST(child_with_its_own_cap_is_held_to_both, CAPPED, SIMULATED)
{
	EXPECT_EQ(holder_new("CUSHION_MEMORY=200M HOLD=100 PIECES=9").held, 200);

	struct holder larger = holder_new("CUSHION_MEMORY=1G HOLD=100 PIECES=2");

	EXPECT_EQ(larger.total, 500);
	EXPECT_EQ(holder_new("CUSHION_MEMORY=all HOLD=100 PIECES=9").held, 100);
}

static void write_table(void)
{
	test_write_file(
		"gpu.env",
		"CUSHION_PARTITIONS=a:32,b:rest\nCUSHION_PARTITION=a\nCUSHION_MEMORY=a:200M,b:300M\n");
}

TEST(partitions_of_one_job_have_their_own_caps, .env = "CUSHION_POLICY=gpu.env", SIMULATED,
     .before = write_table)
{
	EXPECT_EQ(holder_new("HOLD=100 PIECES=9").held, 200);
	EXPECT_EQ(holder_new("CUSHION_PARTITION=b HOLD=100 PIECES=9").held, 300);
	EXPECT_EQ(holder_new("CUSHION_PARTITION=b HOLD=100").held, 0);
}

static void link_policy(void)
{
	test_write_file("old.env", "CUSHION_MEMORY=200M\n");
	test_write_file("new.env", "CUSHION_MEMORY=500M\n");
	EXPECT(!symlink("old.env", "gpu.env"));
}

TEST(replaced_policy_file_raises_the_cap_of_the_same_family, .env = "CUSHION_POLICY=gpu.env",
     SIMULATED, .before = link_policy)
{
	EXPECT_EQ(holder_new("HOLD=200").held, 200);
	output_of("ln -sfn new.env gpu.env");
	EXPECT_EQ(holder_new("HOLD=100 PIECES=9").held, 300);
}

TEST(forked_child_does_not_keep_a_dead_parents_share, CAPPED, SIMULATED)
{
	int ready[2];
	char byte;

	EXPECT(!pipe(ready));

	pid_t parent = fork();

	if (!parent) {
		gpu_open(0);
		gpu_alloc(MIB(2));
		if (!fork() && write(ready[1], "", 1) == 1)
			pause();
		_exit(0);
	}
	EXPECT_EQ(waitpid(parent, nullptr, 0), parent);
	EXPECT_EQ(read(ready[0], &byte, 1), 1);
	EXPECT_EQ(holder_new("HOLD=500").held, 500);
}

TEST(idle_pool_gives_its_room_to_the_others, CAPPED, SIMULATED)
{
	CUdeviceptr address;

	gpu_open(0);
	CHECK(cuMemAllocAsync(&address, MIB(400), nullptr));
	CHECK(cuMemFreeAsync(address, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(holder_new("HOLD=500").held, 500);
}

TEST(nvml_shows_a_share_before_cuda_is_used, .env = "CUSHION_MEMORY=25%", SIMULATED)
{
	EXPECT(!dlsym(RTLD_DEFAULT, "nvmlDeviceGetMemoryInfo"));
	expect_in_nvml(20480, 0);
	EXPECT_EQ(log_count(nullptr, nullptr), 0);
}

TEST(nvml_is_unchanged_with_no_cap, SIMULATED)
{
	expect_in_nvml(81920 + 512, 40960 + 512);
	gpu_open(0);
	expect_in_nvml(81920 + 512, 40960 + 512);
}
