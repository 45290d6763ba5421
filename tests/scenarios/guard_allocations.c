/*
 * The guard knows every kind of allocation.
 */
#include "tests/scenarios/common/two_gpus.h"

#include <sys/socket.h>
#include <unistd.h>

#define LARGE (64 << 20)

static CUmemLocation here(void)
{
	CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE};

	CHECK(cuCtxGetDevice(&location.id));
	return location;
}

static CUdeviceptr end_of_a_large_block(size_t size)
{
	return gpu_alloc(LARGE) + LARGE - size;
}

static CUdeviceptr last_pitched_row(size_t size)
{
	size_t rows = LARGE / size;
	CUdeviceptr address;
	size_t pitch;

	CHECK(cuMemAllocPitch(&address, &pitch, size, rows, sizeof(float)));
	return address + (rows - 1) * pitch;
}

static CUdeviceptr stream_ordered(size_t size)
{
	CUdeviceptr address;

	CHECK(cuMemAllocAsync(&address, size, nullptr));
	return address;
}

static CUdeviceptr from_a_new_pool(size_t size)
{
	CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
	                             .location = here()};
	CUdeviceptr address;
	CUmemoryPool pool;

	CHECK(cuMemPoolCreate(&pool, &properties));
	CHECK(cuMemAllocFromPoolAsync(&address, size, pool, nullptr));
	return address;
}

static CUdeviceptr mapped(size_t size)
{
	CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
	                                  .location = here()};
	CUmemAccessDesc access = {here(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle handle;
	CUdeviceptr address;
	size_t page;

	CHECK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
	EXPECT(size <= page);
	CHECK(cuMemCreate(&handle, page, &properties, 0));
	CHECK(cuMemAddressReserve(&address, page, 0, 0, 0));
	CHECK(cuMemMap(address, page, 0, handle, 0));
	CHECK(cuMemSetAccess(address, page, &access, 1));
	return address;
}

static CUdeviceptr managed(size_t size)
{
	CUdeviceptr address;

	CHECK(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
	return address;
}

static CUdeviceptr pinned(size_t size)
{
	return gpu_address(gpu_alloc_host(size));
}

static void expect_launch(allocator *allocate, bool is_moved)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_from(allocate, gpus.data);

	CHECK(kernel_launch(operands_call(&operands), nullptr));
	expect_last_launch_on(is_moved ? gpus.data_gpu : 0);
	CHECK(cuCtxSynchronize());
	EXPECT(operands_added(&operands));
	EXPECT_EQ(log_count(nullptr, "\"message\""), is_moved);
}

#define TEST_MEMORY(name, allocate, is_moved)                                                      \
	TEST(name, TWO_GPUS)                                                                       \
	{                                                                                          \
		expect_launch(allocate, is_moved);                                                 \
	}

TEST_MEMORY(launch_follows_a_pointer_deep_inside_a_block, end_of_a_large_block, true)
TEST_MEMORY(launch_follows_pitched_memory, last_pitched_row, true)
TEST_MEMORY(launch_follows_stream_ordered_memory, stream_ordered, true)
TEST_MEMORY(launch_follows_pool_memory, from_a_new_pool, true)
TEST_MEMORY(launch_follows_mapped_memory, mapped, true)
TEST_MEMORY(launch_on_managed_memory_stays, managed, false)
TEST_MEMORY(launch_on_pinned_memory_stays, pinned, false)

static int exporter;

/* Answers each size with the handle of a new allocation, until the case ends. */
static void export_memory(int socket)
{
	CUipcMemHandle handle;
	size_t size;

	CHECK(cuCtxSetCurrent(two_gpus_open().data));
	while (read(socket, &size, sizeof(size)) > 0) {
		CHECK(cuIpcGetMemHandle(&handle, gpu_alloc(size)));
		EXPECT_EQ(write(socket, &handle, sizeof(handle)), sizeof(handle));
	}
	_exit(0);
}

static CUdeviceptr imported(size_t size)
{
	size_t whole = LARGE;
	CUipcMemHandle handle;
	CUdeviceptr address;

	EXPECT_EQ(write(exporter, &whole, sizeof(whole)), sizeof(whole));
	EXPECT_EQ(read(exporter, &handle, sizeof(handle)), sizeof(handle));
	CHECK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
	return address + whole - size;
}

TEST(launch_follows_imported_memory, TWO_GPUS)
{
	int ends[2];

	EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	bool is_child = fork() == 0;

	close(ends[is_child ? 0 : 1]);
	if (is_child)
		export_memory(ends[1]);
	exporter = ends[0];
	expect_launch(imported, true);
}
