/*
 * CUSHION_MEMORY in one process: every kind of allocation counts, and gives its room back.
 */
#include "tests/scenarios/common/memory.h"

#include <pthread.h>
#include <stdatomic.h>

#define CAPPED "CUSHION_MEMORY=256M"
#define SIMULATED .needs = NEEDS_SIMULATOR

static void plain_memory(void)
{
	CUdeviceptr first, second;
	size_t pitch;

	CHECK(cuMemAlloc(&first, MIB(199) + 1));
	EXPECT_EQ(free_mib(), 56);
	EXPECT_FULL(cuMemAlloc(&second, MIB(57)));
	EXPECT_FULL(cuMemAlloc(&second, SIZE_MAX));
	EXPECT_FULL(cuMemAllocManaged(&second, MIB(57), CU_MEM_ATTACH_GLOBAL));
	EXPECT_FULL(cuMemAllocPitch(&second, &pitch, 4, MIB(57) / 512, 4));
	EXPECT_RESULT(cuMemAlloc(&second, 0), CUDA_ERROR_INVALID_VALUE);
	EXPECT_RESULT(cuMemFree(first + 512), CUDA_ERROR_INVALID_VALUE);
	CHECK(try_mib(56));
	CHECK(cuMemFreeHost(gpu_alloc_host(MIB(64))));
	CHECK(cuMemFree(first));
	CHECK(cuMemAlloc(&first, MIB(256)));
	CHECK(cuMemFreeAsync(first, nullptr));
}

static void arrays(void)
{
	CUDA_ARRAY_DESCRIPTOR shape = {8192, 5120, CU_AD_FORMAT_FLOAT, 1};
	CUarray first, second;

	CHECK(cuArrayCreate(&first, &shape));
	EXPECT_EQ(free_mib(), 96);
	EXPECT_FULL(cuArrayCreate(&second, &shape));
	CHECK(cuArrayDestroy(first));
}

static void mapped_memory(void)
{
	CUmemAllocationProp on_gpu = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
	                              .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
	CUmemGenericAllocationHandle first, second, refused;
	CUdeviceptr range;

	CHECK(cuMemAddressReserve(&range, MIB(200), 0, 0, 0));
	CHECK(cuMemCreate(&first, MIB(100), &on_gpu, 0));
	CHECK(cuMemCreate(&second, MIB(100), &on_gpu, 0));
	EXPECT_FULL(cuMemCreate(&refused, MIB(100), &on_gpu, 0));
	CHECK(cuMemMap(range, MIB(100), 0, first, 0));
	CHECK(cuMemMap(range + MIB(100), MIB(100), 0, second, 0));
	CHECK(cuMemRelease(first));
	CHECK(cuMemRelease(second));
	EXPECT_EQ(free_mib(), 56);
	CHECK(cuMemRetainAllocationHandle(&first, (void *)(range + MIB(1))));
	CHECK(cuMemUnmap(range, MIB(200)));
	EXPECT_EQ(free_mib(), 156);
	CHECK(cuMemRelease(first));
}

static CUmemoryPool keeping_pool(void)
{
	CUmemPoolProps on_gpu = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
	                         .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
	CUmemoryPool pool;

	CHECK(cuMemPoolCreate(&pool, &on_gpu));
	CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
	                            &(cuuint64_t){UINT64_MAX}));
	return pool;
}

static void default_pool(void)
{
	CUstream stream = gpu_stream(0);
	CUdeviceptr first, second;

	EXPECT_FULL(cuMemAllocAsync(&first, MIB(257), stream));
	CHECK(cuMemAllocAsync(&first, MIB(192), stream));
	EXPECT_EQ(free_mib(), 64);
	EXPECT_FULL(cuMemAllocAsync(&second, MIB(65), stream));
	EXPECT_FULL(try_mib(65));
	CHECK(cuMemFreeAsync(first, stream));
	CHECK(cuMemAllocAsync(&first, MIB(192), stream));
	CHECK(cuMemFreeAsync(first, stream));
	CHECK(cuStreamSynchronize(stream));
}

static void growth_of_a_pool(void)
{
	CUdeviceptr plain, pooled;

	CHECK(cuMemAlloc(&plain, MIB(254)));
	EXPECT_FULL(cuMemAllocAsync(&pooled, 1, nullptr));
	EXPECT_EQ(free_mib(), 2);
	CHECK(cuMemFree(plain));
}

static void own_pool(void)
{
	CUmemoryPool pool = keeping_pool();
	CUdeviceptr address;

	EXPECT_FULL(cuMemAllocFromPoolAsync(&address, MIB(257), pool, nullptr));
	CHECK(cuMemAllocFromPoolAsync(&address, MIB(192), pool, nullptr));
	CHECK(cuMemFreeAsync(address, nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(free_mib(), 64);
	CHECK(try_mib(256));

	CHECK(cuMemAllocFromPoolAsync(&address, MIB(192), pool, nullptr));
	CHECK(cuMemPoolDestroy(pool));
	EXPECT_FULL(try_mib(65));
	CHECK(cuCtxSynchronize());
	CHECK(cuMemFree(address));
}

static CUgraphExec allocating_graph(size_t mib, trail_t *trail, CUstream stream)
{
	CUdeviceptr address;

	capture_begin(stream);
	EXPECT_FULL(cuMemAllocAsync(&address, MIB(257), stream));
	CHECK(cuMemAllocAsync(&address, MIB(mib), stream));
	trail_append(trail, 2, stream);
	CHECK(cuMemFreeAsync(address, stream));
	return instantiate(capture_end(stream));
}

static void graphs(void)
{
	CUstream stream = gpu_stream(0);
	trail_t *trail = trail_new();
	CUgraphExec graph = allocating_graph(192, trail, stream);
	CUdeviceptr plain;

	for (int round = 0; round < 2; round++) {
		CHECK(cuMemAlloc(&plain, MIB(128)));
		EXPECT_FULL(cuGraphLaunch(graph, stream));
		CHECK(cuMemFree(plain));
		CHECK(cuGraphLaunch(graph, stream));
		EXPECT_EQ(free_mib(), 64);
		CHECK(cuStreamSynchronize(stream));
	}
	EXPECT_EQ(*trail, 22);
	CHECK(cuDeviceGraphMemTrim(0));
}

static void contexts(void)
{
	CUcontext context = gpu_context(0, 0);
	CUdeviceptr address;

	CHECK(cuMemAlloc(&address, MIB(200)));
	EXPECT_EQ(free_mib(), 56);
	CHECK(cuCtxDestroy(context));
}

static void expect_one_finding(void)
{
	EXPECT_EQ(stderr_count("cushion:"), 1);
	EXPECT_EQ(log_number("memory_cap", "requested_bytes"), MIB(57));
	EXPECT_EQ(log_number("memory_cap", "left_bytes"), MIB(56));
}

static void every_kind(void)
{
	void (*const kinds[])(void) = {plain_memory,     arrays,   mapped_memory, default_pool,
	                               growth_of_a_pool, own_pool, graphs,        contexts};

	gpu_open(0);
	EXPECT_EQ(total_mib(0), 256);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		kinds[i]();
		if (free_mib() != 256)
			FAIL("after kind %zu, %zu MiB are free", i, free_mib());
	}
}

TEST_OF(every_kind_counts, every_kind, .env = CAPPED, .after = expect_one_finding)
TEST_OF(every_kind_counts_in_a_partition, every_kind, .env = CAPPED " CUSHION_SMS=32",
        .after = expect_one_finding)

TEST(reset_gives_the_room_back, .env = CAPPED, SIMULATED)
{
	gpu_open(0);
	gpu_alloc(MIB(2));
	CHECK(cuDevicePrimaryCtxReset(0));
	gpu_open(0);
	EXPECT_EQ(free_mib(), 256);
}

TEST(failed_allocation_takes_no_room, .env = CAPPED, SIMULATED)
{
	gpu_open(0);
	sim_fail_next("cuMemAlloc_v2", CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT_FULL(try_mib(200));
	EXPECT_EQ(free_mib(), 256);
}

TEST(each_gpu_has_its_own_cap, .env = "CUSHION_MEMORY=25%",
     .needs = NEEDS_SIMULATOR | NEEDS_TWO_GPUS)
{
	CUdeviceptr address;

	for (int gpu = 0; gpu < 2; gpu++) {
		gpu_open(gpu);
		EXPECT_EQ(total_mib(gpu), 20480);
		CHECK(cuMemAllocAsync(&address, MIB(1024), nullptr));
		EXPECT_EQ(free_mib(), 20480 - 1024);
	}
}

TEST(auto_partition_is_shown_the_smallest_cap_until_it_is_chosen, SIMULATED,
     .env = "CUSHION_PARTITIONS=a:32,b:rest CUSHION_PARTITION=auto CUSHION_MEMORY=a:512M,b:256M")
{
	CHECK(cuInit(0));
	EXPECT_EQ(total_mib(0), 256);
	gpu_open(0);
	EXPECT_EQ(total_mib(0), 512);
}

#define THREADS 4

static atomic_uint granted;

static void *take_what_fits(void *context)
{
	CUdeviceptr address;

	CHECK(cuCtxSetCurrent(context));
	for (int i = 0; i < 100; i++)
		try_mib(2);
	while (!cuMemAlloc(&address, MIB(2)))
		granted += 2;
	return nullptr;
}

TEST(threads_get_exactly_the_cap, .env = CAPPED, SIMULATED)
{
	CUcontext context = gpu_open(0);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		EXPECT(!pthread_create(&threads[i], nullptr, take_what_fits, context));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], nullptr);
	EXPECT_EQ(granted, 256);
}

TEST(no_cap_changes_nothing, SIMULATED)
{
	CUdeviceptr address;

	gpu_open(0);
	CHECK(cuMemAllocAsync(&address, MIB(1024), nullptr));
	EXPECT_EQ(total_mib(0), 81920);
	EXPECT_EQ(free_mib(), 81920 - 1024);
}

TEST(cap_works_on_the_oldest_driver, .env = CAPPED " SIM_DRIVER_VERSION=11040", SIMULATED)
{
	gpu_open(0);
	plain_memory();
	CHECK(cuCtxSynchronize());
	default_pool();
}

static void expect_folder_named(void)
{
	EXPECT_EQ(stderr_count(
			  "CUSHION_MEMORY cannot be applied: cannot use the folder /dev/null/run"),
	          1);
}

TEST(unusable_run_folder_stops_the_program, .env = CAPPED " CUSHION_RUN_DIR=/dev/null/run",
     SIMULATED, .status = 125, .after = expect_folder_named)
{
	cuInit(0);
}
