/* Weights that PyTorch's allocator packs into segments, beside a request's own tensors. */
#include "tests/scenarios/common/torch.h"
#include "tests/scenarios/common/worker.h"

/* One page of scratch, and then the layer. */
#define SCRATCH_BYTES MIB(2)
#define SEGMENT_BYTES (SCRATCH_BYTES + LAYER_BYTES)

#define TEST_BOTH_ALLOCATORS(name)                                                                 \
	static void name(void);                                                                    \
	TEST_OF(name, name, .env = SHARING, SIMULATED)                                             \
	TEST_OF(name##_in_an_expandable_segment, name, .env = SHARING, .argument = true,           \
	        SIMULATED)                                                                         \
	static void name(void)

static CUdeviceptr segment;
static CUmemGenericAllocationHandle handle;

static int64_t report_block(CUdeviceptr start, int64_t size)
{
	return ((int64_t (*)(CUdeviceptr, int64_t))torch_function("c10_report"))(start, size);
}

static void map_segment(void)
{
	CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, .id = 0},
	                          CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

	CHECK(cuMemMap(segment, SEGMENT_BYTES, 0, handle, 0));
	CHECK(cuMemSetAccess(segment, SEGMENT_BYTES, &access, 1));
}

static uint64_t place_layer([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
	                                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
	                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};

	if (test_current()->argument) {
		FROM_TORCH(cuMemAddressReserve, (uintptr_t)&segment, MIB(64));
		FROM_TORCH(cuMemCreate, (uintptr_t)&handle, SEGMENT_BYTES, (uintptr_t)&properties);
		map_segment();
	} else {
		FROM_TORCH(cuMemAlloc, (uintptr_t)&segment, SEGMENT_BYTES);
	}
	layers[0].device = segment + SCRATCH_BYTES;
	report_block(layers[0].device, LAYER_BYTES);
	return layer_load(0, 1);
}

static uint64_t merged_pages(const struct worker *worker)
{
	worker_do(worker, workers_merge, 0, 0);
	return worker_do(worker, layer_shared_pages, 0, 0);
}

static void start_pair(struct worker pair[2])
{
	for (int i = 0; i < 2; i++) {
		pair[i] = worker_start();
		worker_do(&pair[i], place_layer, 0, 0);
	}
	EXPECT_EQ(merged_pages(&pair[1]), LAYER_PAGES);
}

/* Writes the last word of a new scratch tensor, or the one that is `beyond` words further. */
static uint64_t write_scratch([[maybe_unused]] unsigned layer, unsigned beyond)
{
	CUdeviceptr input = worker_input(1);

	report_block(segment, SCRATCH_BYTES);
	CHECK(kernel_launch(call_add(input, input, layers[0].device - sizeof(float), 1 + beyond),
	                    nullptr));
	return cuCtxSynchronize();
}

TEST_BOTH_ALLOCATORS(a_write_to_one_tensor_leaves_the_next_shared)
{
	struct worker pair[2];

	start_pair(pair);
	EXPECT_EQ(worker_do(&pair[1], write_scratch, 0, 0), CUDA_SUCCESS);
	EXPECT_EQ(worker_do(&pair[1], layer_shared_pages, 0, 0), LAYER_PAGES);
	worker_do(&pair[1], write_by_another_kernel, 0, 7);
	for (int i = 0; i < 2; i++)
		worker_do(&pair[i], layers_check, 0, 0);
}

TEST(a_write_that_escapes_faults_and_harms_no_neighbour, .env = SHARING)
{
	struct worker pair[2];

	start_pair(pair);
	EXPECT_EQ(worker_do(&pair[0], write_scratch, 0, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
	worker_do(&pair[1], layers_check, 0, 0);
	EXPECT_EQ(stderr_count("CUSHION_SHARE did not foresee"), 1);
}

static uint64_t reuse_first_page(unsigned layer, [[maybe_unused]] unsigned value)
{
	report_block(layers[layer].device, -(int64_t)LAYER_BYTES);
	report_block(layers[layer].device, 512);
	worker_input(0);
	return layer_shared_pages(layer, 0);
}

TEST_BOTH_ALLOCATORS(a_new_tensor_gets_private_pages_before_any_write)
{
	struct worker pair[2];

	start_pair(pair);
	EXPECT_EQ(worker_do(&pair[1], reuse_first_page, 0, 0), LAYER_PAGES - 1);
}

static uint64_t repeat_request(unsigned layer, [[maybe_unused]] unsigned value)
{
	report_block(segment, SCRATCH_BYTES);
	CHECK(kernel_launch(
		call_add(layers[layer].device, layers[layer].device, segment, INPUT_FLOATS),
		nullptr));
	CHECK(cuCtxSynchronize());
	report_block(segment, -(int64_t)SCRATCH_BYTES);
	return layer_shared_pages(layer, 0);
}

/* The first request comes while the layer is fresh, and later ones change no byte. */
TEST(a_repeated_request_earns_trust, .env = SHARING, SIMULATED)
{
	struct worker pair[2];

	for (int i = 0; i < 2; i++) {
		pair[i] = worker_start();
		worker_do(&pair[i], place_layer, 0, 0);
		worker_do(&pair[i], repeat_request, 0, 0);
	}
	do
		workers_await_sharing(pair);
	while (worker_do(&pair[1], repeat_request, 0, 0) < LAYER_PAGES);
	worker_do(&pair[1], layers_check, 0, 0);
}

static uint64_t remap([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	CHECK(cuMemUnmap(segment, SEGMENT_BYTES));
	map_segment();
	return layers_check(0, 0);
}

static uint64_t export_segment([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	int descriptor;

	CHECK(cuMemExportToShareableHandle(&descriptor, handle,
	                                   CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
	return close(descriptor) + layers_check(0, 0);
}

static uint64_t drop_segment([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	CHECK(cuCtxSynchronize());
	CHECK(cuMemUnmap(segment, SEGMENT_BYTES));
	CHECK(cuMemRelease(handle));
	return cuMemAddressFree(segment, MIB(64));
}

TEST(a_segment_can_be_mapped_again_or_exported, .env = SHARING, .argument = true)
{
	struct worker pair[2];

	start_pair(pair);
	worker_do(&pair[0], export_segment, 0, 0);
	EXPECT_EQ(merged_pages(&pair[0]), 0);
	worker_do(&pair[1], remap, 0, 0);
	for (int i = 0; i < 2; i++) {
		worker_do(&pair[i], write_by_another_kernel, 0, 7 + i);
		worker_do(&pair[i], layers_check, 0, 0);
		EXPECT_EQ(worker_do(&pair[i], drop_segment, 0, 0), CUDA_SUCCESS);
	}
}

TEST(a_segment_counts_against_the_cap, .env = SHARING " CUSHION_MEMORY=64M", .argument = true,
     SIMULATED)
{
	gpu_open(0);
	place_layer(0, 0);
	EXPECT_EQ(free_mib(), 58);
	EXPECT_EQ(drop_segment(0, 0), CUDA_SUCCESS);
	EXPECT_EQ(free_mib(), 64);
}

static void the_profiler_still_hears_of_blocks(void)
{
	gpu_open(0);
	EXPECT_EQ(report_block(gpu_alloc(MIB(2)), 512), 512);
}

TEST_OF(the_profiler_hears_of_blocks, the_profiler_still_hears_of_blocks, SIMULATED)
TEST_OF(the_profiler_hears_of_shared_blocks, the_profiler_still_hears_of_blocks, .env = SHARING,
        SIMULATED)
