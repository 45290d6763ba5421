/*
 * Mixed tenants work on one GPU while their policies change and a passer-by is killed again and
 * again. Once each has been through every setting, what it holds must not grow.
 *
 * SOAK_SECONDS lengthens the run and also checks the GPU's free memory, so it needs the GPU to
 * itself. The figures are appended to the file that SOAK_REPORT names.
 */
#include "tests/scenarios/common/live.h"
#include "tests/scenarios/common/neighbour.h"

#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>

#define WARM_CYCLES 2
#define LEAST_CYCLES 4
#define KIB 1024L

enum resource {
	DESCRIPTORS,
	THREADS,
	HEAP_KIB,
	RESIDENT_KIB,
	DRIVER_OBJECTS,
	EVENTS,
	GPU_KIB,
	RESOURCES
};

/* The slack is for caches and pools, which fill at their own pace. */
static const struct {
	const char *name;
	long on_simulator;
	long on_gpu;
} slack[RESOURCES] = {
	[DESCRIPTORS] = {"descriptors", 0, 0},
	[THREADS] = {"threads", 0, 0},
	[HEAP_KIB] = {"heap KiB", 32, 1024},
	[RESIDENT_KIB] = {"resident KiB", 0, 8 * KIB},
	[DRIVER_OBJECTS] = {"driver objects", 8, 0},
	[EVENTS] = {"events", SPARE_EVENTS, 0},
	[GPU_KIB] = {"KiB used on the GPU", 0, 8 * KIB},
};

/* What a tenant and the case share. The case asks for a pause or for figures by `order`. */
struct post {
	_Atomic enum {
		WORK,
		PAUSE,
		MEASURE
	} order;
	atomic_bool has_obeyed;
	atomic_uint rounds;
	long held[RESOURCES];
};

struct role {
	const char *name;
	const char *partition;
	void (*work)(void);
	/* Streams that come and go leave spare events in each of the recorder's 32 tracks. */
	long more_slack[RESOURCES];
	struct neighbour process;
	struct post *post;
};

static CUcontext primary;
static CUstream stream;
static CUgraphExec graph;
static CUdeviceptr word;

static long soak_seconds(void)
{
	return strtol(getenv("SOAK_SECONDS") ?: "0", nullptr, 10);
}

static void step(CUstream on)
{
	CHECK(kernel_launch(call_update(word, 1, 1, MICROSECONDS(20)), on));
}

static void serve(void)
{
	gpu_write(word, 0);
	CHECK(cuGraphLaunch(graph, stream));
	step(stream);
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(gpu_read(word), 2);
}

static void train(void)
{
	CUdeviceptr scratch = gpu_alloc(4 << 20);

	gpu_write(word, 0);
	for (int i = 0; i < 4; i++)
		step(nullptr);
	CHECK(cuMemcpyDtoD(scratch, word, sizeof(uint32_t)));
	EXPECT_EQ(gpu_read(scratch), 4);
	CHECK(cuMemFree(scratch));
}

static void use_everything_once(void *)
{
	CHECK(cuCtxSetCurrent(primary));
	CUstream own = gpu_stream(CU_STREAM_DEFAULT);
	CUgraphExec exec = gpu_capture(call_update(word, 1, 1, 0), own);
	CUevent event = gpu_event();

	gpu_write(word, 0);
	CHECK(cuGraphLaunch(exec, own));
	CHECK(cuEventRecord(event, own));
	CHECK(cuStreamWaitEvent(CU_STREAM_PER_THREAD, event, 0));
	step(CU_STREAM_PER_THREAD);
	EXPECT_EQ(gpu_read(word), 2);
	CHECK(cuEventDestroy(event));
	CHECK(cuGraphExecDestroy(exec));
	CHECK(cuStreamDestroy(own));
}

static void churn(void)
{
	run_on_thread(use_everything_once, nullptr);
	gpu_write(word, 0);
	CUcontext context = gpu_context(0, 16);

	step(nullptr);
	CHECK(cuCtxDestroy(context));
	EXPECT_EQ(gpu_read(word), 1);
}

static struct role roles[] = {
	{.name = "server", .partition = "serve", .work = serve},
	{.name = "trainer", .partition = "train", .work = train},
	{.name = "churner", .partition = "train", .work = churn, .more_slack[EVENTS] = 32L * 10},
};
#define ROLES (sizeof(roles) / sizeof(*roles))
#define FOR_ROLES(role) for (struct role *role = roles; role < roles + ROLES; role++)

/* A monitor has a file open now and then, and an ended thread stays listed for a moment. */
static long fewest_entries(const char *path)
{
	long fewest = LONG_MAX;

	for (int i = 0; i < 10; i++, usleep(3000)) {
		DIR *folder = opendir(path);
		long count = -2;

		EXPECT(folder);
		/* The rings of killed tenants are kept, up to a limit. */
		for (const struct dirent *entry; (entry = readdir(folder));)
			count += strncmp(entry->d_name, "ring-", strlen("ring-")) != 0;
		closedir(folder);
		fewest = MIN(fewest, count);
	}
	return fewest;
}

static long resident_kib(void)
{
	char line[256];
	FILE *file = fopen("/proc/self/statm", "re");
	char *second;

	EXPECT(file && fgets(line, sizeof(line), file) && !fclose(file));
	EXPECT(strtol(line, &second, 10));
	return strtol(second, nullptr, 10) * getpagesize() / KIB;
}

/* The simulator never frees, so its part of the heap is left out. A sanitizer's heap reads as 0. */
static long heap_kib(void)
{
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
	struct mallinfo heap = mallinfo();
	long used = (long)(unsigned)heap.uordblks + (unsigned)heap.hblkhd;

	return (used && test_on_simulator() ? used - (long)sim_heap_bytes() : used) / KIB;
}

static void measure(long held[RESOURCES])
{
	size_t available = 0, total = 0;

	held[DESCRIPTORS] = fewest_entries("/proc/self/fd");
	held[THREADS] = fewest_entries("/proc/self/task");
	held[HEAP_KIB] = heap_kib();
	held[RESIDENT_KIB] = test_on_simulator() ? 0 : resident_kib();
	held[DRIVER_OBJECTS] = held[EVENTS] = 0;
	for (int kind = 0; test_on_simulator() && kind < SIM_OBJECT_KINDS; kind++)
		held[kind == SIM_EVENT ? EVENTS : DRIVER_OBJECTS] += sim_live(kind);
	if (soak_seconds())
		CHECK(cuMemGetInfo(&available, &total));
	held[GPU_KIB] = (long)(total - available) / KIB;
}

static struct role *own_role;

static void play_role(void)
{
	struct post *post = own_role->post;

	primary = gpu_open(0);
	stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	word = gpu_alloc(sizeof(uint32_t));
	graph = gpu_capture(call_update(word, 1, 1, 0), stream);
	for (;; usleep(500)) {
		bool has_obeyed = post->has_obeyed;
		int order = post->order;

		if (order == WORK) {
			own_role->work();
			post->rounds++;
		} else if (!has_obeyed) {
			if (order == MEASURE)
				measure(post->held);
			post->has_obeyed = true;
		}
	}
}

static void await_a_whole_round(void)
{
	unsigned rounds[ROLES];

	FOR_ROLES(role)
	rounds[role - roles] = role->post->rounds;
	FOR_ROLES(role)
	AWAIT(neighbour_lives(&role->process) && role->post->rounds >= rounds[role - roles] + 2);
}

static void edit_table(unsigned serve_sms)
{
	char text[256];

	snprintf(text, sizeof(text), "CUSHION_MIN_SMS=16\nCUSHION_PARTITIONS=serve:%u,train:rest\n",
	         serve_sms);
	test_write_file("new.env", text);
	EXPECT_EQ(rename("new.env", "gpu.env"), 0);
}

static void write_table(void)
{
	edit_table(32);
}

/*
 * Each pair of SMs and priority gets a stream when it is first used. So that the first cycles use
 * all that later ones do, they change one at a time, and every tenant works under each setting.
 */
static void run_cycle(void)
{
	/* For the server, and for the others. */
	static const char *const settings[][2] = {
		{"SMS=16", "SMS=48\nMEMORY=1G"},
		{"PRIORITY=normal", "PRIORITY=normal"},
		{"SMS=", "SMS=\nMEMORY="},
		{"PRIORITY=urgent", "PRIORITY=background"},
	};
	struct neighbour passer = neighbour_start("train", nullptr);

	EXPECT(neighbour_sms(&passer));
	EXPECT(!*live_ask(passer.pid, "PRIORITY=urgent\nMEMORY=1G") && neighbour_sms(&passer));
	neighbour_kill(&passer);
	for (unsigned serve_sms = 48; serve_sms >= 32; serve_sms -= 16) {
		edit_table(serve_sms);
		AWAIT(live_all_have_table(serve_sms == 48 ? "serve:48" : "serve:32"));
		await_a_whole_round();
		for (int i = 0; i < 4; i++) {
			FOR_ROLES(role)
			EXPECT(!*live_ask(role->process.pid, settings[i][role != roles]));
			await_a_whole_round();
		}
	}
}

static void tell_all(int order)
{
	FOR_ROLES(role)
	{
		role->post->order = order;
		role->post->has_obeyed = false;
	}
	FOR_ROLES(role)
	AWAIT(order == WORK || (neighbour_lives(&role->process) && role->post->has_obeyed));
}

static void measure_all(long held[ROLES][RESOURCES])
{
	tell_all(PAUSE);
	tell_all(MEASURE);
	FOR_ROLES(role)
	for (int i = 0; i < RESOURCES; i++)
		held[role - roles][i] = role->post->held[i];
	tell_all(WORK);
}

static bool is_flat(const struct role *role, const long *before, const long *after, FILE *report)
{
	bool flat = true;

	fprintf(report, "%s, %u rounds", role->name, role->post->rounds);
	for (int i = 0; i < RESOURCES; i++) {
		if (after[i])
			fprintf(report, "; %s %ld to %ld", slack[i].name, before[i], after[i]);
		flat &= after[i] - before[i] - role->more_slack[i] <=
		        (test_on_simulator() ? slack[i].on_simulator : slack[i].on_gpu);
	}
	fputc('\n', report);
	return flat;
}

TEST(mixed_tenants_stay_flat, .env = "CUSHION_POLICY=gpu.env", .before = write_table,
     .timeout = 240 + 2 * soak_seconds())
{
	FILE *report = getenv("SOAK_REPORT") ? fopen(getenv("SOAK_REPORT"), "ae") : stdout;
	long before[ROLES][RESOURCES], after[ROLES][RESOURCES];
	unsigned cycles = 0;
	bool flat = true;

	EXPECT(report);
	FOR_ROLES(role)
	{
		role->post = mmap(nullptr, sizeof(*role->post), PROT_READ | PROT_WRITE,
		                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		EXPECT(role->post != MAP_FAILED);
		own_role = role;
		role->process = neighbour_start(role->partition, play_role);
	}
	await_a_whole_round();
	for (int i = 0; i < WARM_CYCLES; i++)
		run_cycle();
	measure_all(before);
	long files = fewest_entries("run");

	for (time_t end = time(nullptr) + soak_seconds();
	     cycles < LEAST_CYCLES || time(nullptr) < end; cycles++)
		run_cycle();
	measure_all(after);
	FOR_ROLES(role)
	flat &= is_flat(role, before[role - roles], after[role - roles], report);
	fprintf(report, "%u cycles; files in the run folder %ld to %ld\n", cycles, files,
	        fewest_entries("run"));
	fflush(report);
	EXPECT(flat);
	EXPECT(fewest_entries("run") <= files);
	EXPECT_EQ(stderr_count(nullptr), stderr_count("without MPS"));
}
