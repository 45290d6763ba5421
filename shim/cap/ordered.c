#include "shim/cap/ordered.h"

#include "shim/driver.h"
#include "shim/pointer.h"

/* The second attempt follows a trim. */
#define ATTEMPTS 2

struct request {
	CUdeviceptr *address;
	size_t size;
	CUmemoryPool pool;
	CUstream stream;
};

static CUresult submit(const struct request *request)
{
	struct lane_op op;

	return lane_begin(&op, request->stream)
	               ?: lane_end(&op, request->pool
	                                        ? driver.cuMemAllocFromPoolAsync(
							  request->address, request->size,
							  request->pool, op.stream)
	                                        : driver.cuMemAllocAsync(request->address,
	                                                                 request->size, op.stream));
}

static struct device *device_of_stream(CUstream stream)
{
	struct context *context = context_of_stream(stream);
	CUcontext green = nullptr;
	CUdevice ordinal = -1;

	if (context)
		return context->device;
	if (driver.cuStreamGetCtx(stream, &green))
		return nullptr;

	struct driver_scope scope = driver_enter(green);

	driver.cuCtxGetDevice(&ordinal);
	driver_leave(scope);
	return device_of(ordinal);
}

/* It asks about the real stream, through the hook. */
static bool is_capturing(CUstream stream)
{
	CUstreamCaptureStatus status;

	return cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* The driver gives up memory only once the host has seen its stream pass the last use. */
static void trim_after(struct device *device, CUstream stream)
{
	struct driver_scope scope = driver_enter(nullptr);

	cuStreamSynchronize(stream);
	driver_leave(scope);
	pools_trim(device);
}

static bool may_fit(struct pool *pool, size_t size)
{
	uint64_t growth = pool && pool_device(pool) ? pool_shortfall(pool, size) : 0;

	return !growth || cap_fits(pool_device(pool), growth);
}

/* `pool` is null for one whose first allocation will show where its memory lies. */
static CUresult allocate(const struct request *request, struct pool *pool)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (!may_fit(pool, request->size)) {
			pools_trim(pool_device(pool));
			continue;
		}

		CUresult result = submit(request);

		if (!result && !pool && request->pool)
			pool = pool_add(request->pool, pointer_describe(*request->address).device);
		if (result || !pool || !pool_excess(pool))
			return result;
		cuMemFreeAsync(*request->address, request->stream);
		*request->address = 0;
		trim_after(pool_device(pool), request->stream);
	}
	return cap_refuse(pool_device(pool), request->size);
}

CUresult ordered_allocate(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
	struct request request = {address, size, pool, stream};
	struct device *home = size ? device_of_stream(stream) : nullptr;

	if (!home || (!load_relaxed(&cap_exists) && pool_of(pool ?: (void *)home)))
		return submit(&request);

	struct pool *source = pool ? pool_of(pool) : pool_current(home);

	if (!is_capturing(stream))
		return allocate(&request, source);

	/* A graph takes its memory only when it is launched. */
	uint64_t limit = cap_limit(home);

	return limit && size > limit ? cap_refuse(home, size) : submit(&request);
}

/* An upload maps a graph's memory without running it. Its errors are left for the launch. */
CUresult ordered_map_graph(CUgraphExec graph, CUstream stream)
{
	struct device *home = device_of_stream(stream);
	uint64_t excess = 0;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (!home || !graph || is_capturing(stream) || cuGraphUpload(graph, stream))
			return CUDA_SUCCESS;

		struct pool *pool = pool_of_graphs(home);

		excess = pool ? pool_excess(pool) : 0;
		if (!excess) {
			table_put(&pools_mapped_graphs, graph, home);
			return CUDA_SUCCESS;
		}
		trim_after(home, stream);
	}
	return cap_refuse(home, excess);
}
