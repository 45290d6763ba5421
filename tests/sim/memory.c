/* The map of allocations, and the plain, pitched, pinned and managed kinds. */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#define PITCH_ALIGNMENT 512

/*
 * As on a real GPU, small allocations of one kind and one context share a 2 MiB page, and an empty
 * page's addresses may come back on any GPU.
 */
struct chunk {
	char *start;
	size_t size, used;
	unsigned users;
	CUcontext owner;
};

static void *tree;
static size_t used[GPUS_MAX];

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
	const struct allocation *one = left, *other = right;

	return (one->start >= other->start + other->size) -
	       (other->start >= one->start + one->size);
}

static struct allocation *overlapping(CUdeviceptr start, size_t size)
{
	struct allocation **found =
		tfind(&(struct allocation){.start = start, .size = size}, &tree, compare);

	return found ? *found : nullptr;
}

struct allocation *memory_find(CUdeviceptr start, size_t size)
{
	struct allocation *found = start == UINT64_MAX ? nullptr : overlapping(start, 1);

	if (!found)
		return nullptr;
	size_t left = found->start + found->size - start;
	if (size <= left ||
	    (found->kind == MEMORY_MAPPED && memory_find(start + left, size - left)))
		return found;
	return nullptr;
}

/* Whether any of the GPUs may use each of the mappings in the range. */
static bool mappings_allow(CUdeviceptr at, size_t size, bool writes, unsigned gpus)
{
	const struct allocation *found;

	for (CUdeviceptr end = at + size; at < end; at = found->start + found->size)
		if (!(found = overlapping(at, 1)) ||
		    !((writes ? found->writers : found->readers) & gpus))
			return false;
	return true;
}

bool memory_is_read_only(CUdeviceptr start, size_t size)
{
	const struct allocation *found = memory_find(start, size);

	return found && found->kind == MEMORY_MAPPED && !mappings_allow(start, size, true, ~0U);
}

bool memory_reachable(CUcontext context, CUdeviceptr start, size_t size, bool writes)
{
	const struct allocation *found = memory_find(start, size);

	if (!found)
		return false;
	if (found->kind == MEMORY_MAPPED)
		return mappings_allow(start, size, writes, 1U << context->gpu);
	if (found->kind == MEMORY_POOLED)
		return found->pool->users >> context->gpu & 1;
	if (found->kind == MEMORY_IMPORTED && found->object.owner == context->real)
		return true;
	return memory_is_pinned(found) || found->kind == MEMORY_MANAGED ||
	       found->gpu == context->gpu ||
	       context->real->peers[found->gpu] == found->object.owner;
}

static size_t device_bytes(const struct allocation *allocation)
{
	return memory_is_pinned(allocation) ? 0 : allocation->size;
}

struct allocation *memory_adopt(enum memory_kind kind, void *start, size_t size, CUdevice gpu,
                                CUcontext owner)
{
	struct allocation *allocation = object_new(SIM_ALLOCATION, sizeof(*allocation), owner);

	allocation->kind = kind;
	allocation->start = (CUdeviceptr)start;
	allocation->size = size;
	allocation->gpu = gpu;
	used[gpu] += device_bytes(allocation);
	if (!tsearch(allocation, &tree, compare))
		core_die("out of memory");
	return allocation;
}

static size_t round_up(size_t size, size_t step)
{
	return (size + step - 1) / step * step;
}

void *memory_reserve(size_t size, size_t alignment)
{
	size = round_up(size, GRANULE);
	char *mapped = mmap(nullptr, size + alignment, PROT_NONE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mapped == MAP_FAILED)
		return nullptr;
	char *start = (char *)round_up((size_t)mapped, alignment);
	munmap(mapped, start - mapped);
	munmap(start + size, mapped + alignment - start);
	return start;
}

static struct chunk *chunk_with_room(struct chunk **open, size_t size, CUcontext owner)
{
	struct chunk *chunk = *open;

	if (chunk && chunk->users && chunk->owner == owner && size <= chunk->size - chunk->used)
		return chunk;
	chunk = keep(sizeof(*chunk));
	*chunk =
		(struct chunk){memory_reserve(size, GRANULE), round_up(size, GRANULE), 0, 0, owner};
	if (!chunk->start || mprotect(chunk->start, chunk->size, PROT_READ | PROT_WRITE))
		return nullptr;
	return *open = chunk;
}

CUresult memory_allocate(enum memory_kind kind, size_t size, CUdevice gpu, CUcontext owner,
                         struct allocation **allocation)
{
	static struct chunk *open[GPUS_MAX][MEMORY_KINDS];

	REQUIRE(size, INVALID_VALUE);
	REQUIRE(size <= GPU_MEMORY - used[gpu], OUT_OF_MEMORY);
	struct chunk *chunk = chunk_with_room(&open[gpu][kind], size, owner);
	REQUIRE(chunk, OUT_OF_MEMORY);
	*allocation = memory_adopt(kind, chunk->start + chunk->used, size, gpu, owner);
	(*allocation)->chunk = chunk;
	/* Whole pages, so that one allocation can be exported. */
	chunk->used += round_up(size, getpagesize());
	chunk->users++;
	return CUDA_SUCCESS;
}

void memory_release(struct allocation *allocation)
{
	struct chunk *chunk = allocation->chunk;

	queue_check_free(allocation->start, allocation->size);
	tdelete(allocation, &tree, compare);
	used[allocation->gpu] -= device_bytes(allocation);
	allocation->object.state = DESTROYED;
	if (allocation->in_pool)
		pool_release(allocation);
	if (allocation->file)
		close(allocation->file);
	if (chunk && !--chunk->users)
		munmap(chunk->start, chunk->size);
}

void memory_release_owned(CUcontext owner)
{
	LIVE_FOREACH(struct allocation *, allocation, SIM_ALLOCATION)
		if (allocation->object.owner == owner)
			memory_release(allocation);
}

CUresult memory_free(CUdeviceptr start, enum memory_kind kind)
{
	struct allocation *allocation = memory_find(start, 1);

	TRY(capture_refuse_unsafe());
	REQUIRE(allocation && allocation->start == start && allocation->kind == kind,
	        INVALID_VALUE);
	CUresult fault = allocation->object.owner ? context_wait(allocation->object.owner) : 0;
	if (allocation->object.state == ALIVE)
		memory_release(allocation);
	return fault;
}

static CUresult allocate_here(enum memory_kind kind, size_t size, void *address)
{
	struct allocation *allocation;
	CUcontext context;

	TRY(context_current_real(&context));
	TRY(capture_refuse_unsafe());
	REQUIRE(address, INVALID_VALUE);
	TRY(memory_allocate(kind, size, context->gpu, context, &allocation));
	memcpy(address, &allocation->start, sizeof(allocation->start));
	return CUDA_SUCCESS;
}

CUresult impl_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	return allocate_here(MEMORY_DEVICE, size, address);
}

CUresult impl_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element)
{
	REQUIRE(pitch && (element == 4 || element == 8 || element == 16), INVALID_VALUE);
	*pitch = round_up(width, PITCH_ALIGNMENT);
	return allocate_here(MEMORY_DEVICE, *pitch * height, address);
}

CUresult impl_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
	REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE);
	return allocate_here(MEMORY_MANAGED, size, address);
}

CUresult impl_cuMemHostAlloc(void **address, size_t size, [[maybe_unused]] unsigned flags)
{
	return allocate_here(MEMORY_HOST, size, address);
}

CUresult impl_cuMemAllocHost_v2(void **address, size_t size)
{
	return allocate_here(MEMORY_HOST, size, address);
}

CUresult impl_cuMemFree_v2(CUdeviceptr address)
{
	const struct allocation *found = memory_find(address, 1);

	if (!address)
		return CUDA_SUCCESS;
	if (found && (found->kind == MEMORY_MANAGED || found->kind == MEMORY_POOLED))
		return memory_free(address, found->kind);
	return memory_free(address, MEMORY_DEVICE);
}

CUresult impl_cuMemFreeHost(void *address)
{
	return address ? memory_free((CUdeviceptr)address, MEMORY_HOST) : CUDA_SUCCESS;
}

CUresult impl_cuMemHostRegister_v2(void *address, size_t size, [[maybe_unused]] unsigned flags)
{
	CUcontext context;

	TRY(context_current_real(&context));
	TRY(capture_refuse_unsafe());
	REQUIRE(address && size, INVALID_VALUE);
	REQUIRE(!overlapping((CUdeviceptr)address, size), HOST_MEMORY_ALREADY_REGISTERED);
	memory_adopt(MEMORY_REGISTERED, address, size, context->gpu, context);
	return CUDA_SUCCESS;
}

CUresult impl_cuMemHostUnregister(void *address)
{
	REQUIRE(memory_find((CUdeviceptr)address, 1), HOST_MEMORY_NOT_REGISTERED);
	return memory_free((CUdeviceptr)address, MEMORY_REGISTERED);
}

CUresult impl_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags)
{
	REQUIRE(!flags && memory_is_pinned(memory_find((CUdeviceptr)host, 1)), INVALID_VALUE);
	*address = (CUdeviceptr)host;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemGetInfo_v2(size_t *available, size_t *total)
{
	TRY(context_check(thread.current));
	SET_IF_WANTED(available, settings.common_memory ? common_available()
	                                                : GPU_MEMORY - used[thread.current->gpu]);
	SET_IF_WANTED(total, GPU_MEMORY);
	return CUDA_SUCCESS;
}
