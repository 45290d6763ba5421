/*
 * Stream-ordered memory. Its allocation and its free each count as a write of the whole range, so
 * a use that is not ordered between them is a race. It belongs to no context.
 */
#include "tests/sim/graph.h"
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

#include <sys/param.h>

/* Pools and graphs take memory from the GPU in these steps. */
#define STEP (UINT64_C(32) << 20)

static CUmemoryPool default_pools[GPUS_MAX], current_pools[GPUS_MAX];
static uint64_t reserved_by_graphs[GPUS_MAX];

CUresult impl_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
	REQUIRE(properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
	        INVALID_VALUE);
	TRY(device_check(properties->location.id));
	*pool = keep(sizeof(**pool));
	(*pool)->gpu = properties->location.id;
	(*pool)->users = 1U << (*pool)->gpu;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolDestroy(CUmemoryPool pool)
{
	REQUIRE(pool && pool != default_pools[pool->gpu], INVALID_VALUE);
	if (current_pools[pool->gpu] == pool)
		current_pools[pool->gpu] = nullptr;
	return CUDA_SUCCESS;
}

CUresult impl_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice gpu)
{
	const CUmemPoolProps properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu}};

	TRY(device_check(gpu));
	if (!default_pools[gpu])
		TRY(impl_cuMemPoolCreate(&default_pools[gpu], &properties));
	*pool = default_pools[gpu];
	return CUDA_SUCCESS;
}

CUresult impl_cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice gpu)
{
	TRY(impl_cuDeviceGetDefaultMemPool(pool, gpu));
	if (current_pools[gpu])
		*pool = current_pools[gpu];
	return CUDA_SUCCESS;
}

CUresult impl_cuDeviceSetMemPool(CUdevice gpu, CUmemoryPool pool)
{
	REQUIRE(pool && pool->gpu == gpu, INVALID_VALUE);
	current_pools[gpu] = pool;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CUdevice gpu = access[i].location.id;

		TRY(device_check(gpu));
		REQUIRE(gpu == pool->gpu || settings.peer, INVALID_DEVICE);
		pool->users = (pool->users & ~(1U << gpu)) | (unsigned)!!access[i].flags << gpu;
	}
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool pool,
                                 CUmemLocation *location)
{
	TRY(device_check(location->id));
	*flags = pool->users >> location->id & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
	                                         : CU_MEM_ACCESS_FLAGS_PROT_NONE;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, NOT_SUPPORTED);
	pool->threshold = *(cuuint64_t *)value;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	bool is_use = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT;

	REQUIRE(is_use || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, NOT_SUPPORTED);
	*(cuuint64_t *)value = is_use ? pool->used : pool->reserved;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemPoolTrimTo(CUmemoryPool pool, size_t kept)
{
	REQUIRE(pool, INVALID_VALUE);
	pool->reserved = roundup(MIN(pool->reserved, MAX(pool->busy, kept)), STEP);
	return CUDA_SUCCESS;
}

/* The real driver leaves `used` as it was after a cuMemFree. */
void pool_release(struct allocation *allocation)
{
	allocation->pool->busy -= allocation->size;
	impl_cuMemPoolTrimTo(allocation->pool, allocation->pool->threshold);
}

void pool_map_graph(CUgraph graph)
{
	uint64_t bytes[GPUS_MAX] = {};

	for (CUgraphNode node = graph->nodes; node; node = node->next)
		if (node->task.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
			bytes[node->task.allocation->gpu] += node->task.allocation->size;
	for (int gpu = 0; gpu < GPUS_MAX; gpu++)
		reserved_by_graphs[gpu] = MAX(reserved_by_graphs[gpu], roundup(bytes[gpu], STEP));
}

CUresult impl_cuDeviceGetGraphMemAttribute(CUdevice gpu, CUgraphMem_attribute attribute,
                                           void *value)
{
	TRY(device_check(gpu));
	REQUIRE(attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, NOT_SUPPORTED);
	*(cuuint64_t *)value = reserved_by_graphs[gpu];
	return CUDA_SUCCESS;
}

CUresult impl_cuDeviceGraphMemTrim(CUdevice gpu)
{
	TRY(device_check(gpu));
	reserved_by_graphs[gpu] = 0;
	return CUDA_SUCCESS;
}

/* A graph's memory stays mapped between its launches. */
static void perform(struct job *job)
{
	struct allocation *allocation = job->task.allocation;

	job_touch(job, (struct access){allocation->start, allocation->size, 1, 0, true});
	if (job->running && job->task.type == CU_GRAPH_NODE_TYPE_MEM_FREE && !job->launch.in_graph)
		memory_release(allocation);
}

CUresult impl_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
	struct task task = {
		.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .name = "an allocation", .perform = perform};

	TRY(stream_open(&stream));
	REQUIRE(address, INVALID_VALUE);
	if (!pool)
		TRY(impl_cuDeviceGetMemPool(&pool, stream->context->gpu));
	TRY(memory_allocate(MEMORY_POOLED, size, pool->gpu, nullptr, &task.allocation));
	task.allocation->pool = pool;
	task.allocation->in_pool = !stream->end.capture;
	if (task.allocation->in_pool) {
		pool->used += size;
		pool->busy += size;
		pool->reserved = MAX(pool->reserved, roundup(MIN(pool->used, pool->busy), STEP));
	}
	*address = task.allocation->start;
	return stream_submit(stream, task);
}

CUresult impl_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
	return impl_cuMemAllocFromPoolAsync(address, size, nullptr, stream);
}

CUresult impl_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
	struct allocation *allocation = memory_find(address, 1);

	TRY(stream_open(&stream));
	REQUIRE(allocation && allocation->start == address, INVALID_VALUE);
	REQUIRE(allocation->kind == MEMORY_POOLED || allocation->kind == MEMORY_DEVICE,
	        INVALID_VALUE);
	if (allocation->in_pool)
		allocation->pool->used -= allocation->size;
	return stream_submit(stream, (struct task){.type = CU_GRAPH_NODE_TYPE_MEM_FREE,
	                                           .name = "a free",
	                                           .perform = perform,
	                                           .allocation = allocation});
}
