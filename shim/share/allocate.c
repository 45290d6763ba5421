#include "shim/share/allocate.h"

#include "shim/share/buffers.h"
#include "shim/share/layer.h"
#include "shim/share/lessons.h"
#include "shim/share/merge.h"
#include "shim/share/pause.h"
#include "shim/share/physical.h"
#include "shim/share/torch.h"
#include "shim/share/unshare.h"

#include <stdlib.h>
#include <sys/param.h>

/* The driver too gives each larger allocation whole pages. */
#define SMALL_BYTES_MAX (PAGE_BYTES / 2)

struct request {
	CUdeviceptr *address;
	size_t size;
};

void allocate_discard(struct arena *arena)
{
	struct arena_shape shape = arena->shape;
	size_t reserved = pages_in(shape.size) * PAGE_BYTES;

	for (size_t i = 0; i < arena->page_count; i++) {
		struct memory memory = physical_remove(&arena->pages[i]);

		physical_release(&memory, 1);
	}
	arena_remove(arena);
	if (shape.kind == ARENA_IMPORT)
		driver_real.cuMemUnmap(shape.start, reserved);
	if (shape.kind != ARENA_SMALL)
		driver_real.cuMemAddressFree(shape.start, reserved);
}

static void add_buffer(struct arena *arena, CUdeviceptr start, size_t size)
{
	pthread_mutex_lock(&arena->lock);
	buffers_add(arena, start, size);
	arena_unlock(arena);
}

/* With the share lock. It takes over the addresses and the memory. */
static CUresult open_arena(struct arena_shape shape, const struct memory *list)
{
	size_t count = pages_in(shape.size);
	struct arena *arena = arena_add(shape);
	CUresult result = arena && arena_list(arena, shape.start, shape.size)
	                          ? physical_install(arena, shape.start, list, count)
	                          : CUDA_ERROR_OUT_OF_MEMORY;

	if (result)
		physical_release(list, count);
	result = result ?: physical_grant(shape.start, shape.size, shape.desk->gpus);
	if (!result)
		add_buffer(arena, shape.start, shape.size);
	else if (arena)
		allocate_discard(arena);
	else
		driver_real.cuMemAddressFree(shape.start, count * PAGE_BYTES);
	return result;
}

static CUresult put_on_pages(struct arena_shape *shape)
{
	size_t count = pages_in(shape->size);
	size_t available = 0;
	size_t total;

	/* Finding that out page by page would starve the neighbours meanwhile. */
	if (!driver.cuMemGetInfo_v2(&available, &total) && shape->size > available)
		return CUDA_ERROR_OUT_OF_MEMORY;

	struct memory *list = calloc(count, sizeof(*list));
	CUresult result =
		list ? physical_create(shape->desk, list, count) : CUDA_ERROR_OUT_OF_MEMORY;

	if (!result && (result = driver_real.cuMemAddressReserve(&shape->start, count * PAGE_BYTES,
	                                                         PAGE_BYTES, 0, 0)))
		physical_release(list, count);
	if (!result) {
		share_lock();
		result = open_arena(*shape, list);
		share_unlock();
	}
	free(list);
	return result;
}

static CUresult allocate_large(struct desk *desk, const struct request *request)
{
	struct arena_shape shape = {ARENA_ALLOCATION, .size = request->size, .desk = desk,
	                            .context = desk->context, .is_divided = torch_is_calling()};
	CUresult result = driver_real.cuMemAlloc_v2(&shape.token, 1);

	if (result)
		return result;

	struct driver_scope scope = driver_enter(nullptr);

	if ((result = put_on_pages(&shape)))
		driver_real.cuMemFree_v2(shape.token);
	else
		merge_keep_headroom();
	driver_leave(scope);
	if (!result)
		*request->address = shape.start;
	return result;
}

/* Lessons need to know a launch's small buffers too. */
static void note_small(struct desk *desk, CUdeviceptr address, size_t size)
{
	CUdeviceptr start = address - address % PAGE_BYTES;

	share_lock();

	struct arena *arena = arena_near(address);

	if (!arena &&
	    (arena = arena_add((struct arena_shape){ARENA_SMALL, start, PAGE_BYTES, desk,
	                                            .context = desk->context})) &&
	    !arena_list(arena, start, PAGE_BYTES))
		arena_remove(arena);
	else if (arena && arena->shape.kind == ARENA_SMALL)
		add_buffer(arena, address, MIN(size, start + PAGE_BYTES - address));
	share_unlock();
}

static bool can_page(struct desk *desk)
{
	if (desk->is_equipped)
		return true;
	share_lock();

	bool is_equipped = desk_equip(desk);

	share_unlock();
	return is_equipped;
}

static CUresult try_allocation(void *argument)
{
	const struct request *request = argument;
	struct desk *desk = request->address && !unshare_is_final ? desk_current() : nullptr;
	bool is_small = request->size <= SMALL_BYTES_MAX;

	if (desk && !is_small && can_page(desk))
		return allocate_large(desk, request);

	CUresult result = driver_real.cuMemAlloc_v2(request->address, request->size);

	if (!result && desk && is_small)
		note_small(desk, *request->address, request->size);
	return result;
}

static CUresult layer_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	return merge_make_room(try_allocation, &(struct request){address, size});
}

static void forget_small(CUdeviceptr address)
{
	share_lock();

	struct arena *arena = arena_lock_at(address);

	if (arena) {
		struct buffer *buffer = buffers_find(arena, address);

		if (buffer && buffer->start == address)
			buffers_remove(arena, address, 1);
		arena_unlock(arena);
		if (!arena->buffer_count)
			arena_remove(arena);
	}
	share_unlock();
	lessons_settle();
}

static void set_closing(CUdeviceptr address, bool is_closing)
{
	struct arena *arena = arena_lock_at(address);

	if (arena) {
		arena->is_closing = is_closing;
		arena_unlock(arena);
	}
}

/* `free_real` returns once no work can be using the memory. */
static CUresult release(CUdeviceptr address, CUresult (*free_real)(CUdeviceptr, CUstream, bool),
                        CUstream stream)
{
	struct arena_shape shape;

	if (!arena_shape_at(address, &shape))
		return free_real(address, stream, false);
	if (shape.kind == ARENA_SMALL)
		forget_small(address);
	if (shape.kind != ARENA_ALLOCATION || shape.start != address)
		return free_real(address, stream, false);
	set_closing(address, true);
	lessons_settle();

	CUresult result = free_real(shape.token, stream, true);

	share_lock();
	if (result)
		set_closing(address, false);
	else if (arena_near(address))
		allocate_discard(arena_near(address));
	share_unlock();
	return result;
}

static CUresult free_now(CUdeviceptr address, CUstream, bool)
{
	return driver_real.cuMemFree_v2(address);
}

static CUresult free_in_order(CUdeviceptr address, CUstream stream, bool waits)
{
	CUresult result = driver_real.cuMemFreeAsync(address, stream);

	if (!result && waits) {
		struct driver_scope scope = driver_enter(nullptr);

		driver.cuStreamSynchronize(stream);
		driver_leave(scope);
	}
	return result;
}

static CUresult layer_cuMemFree_v2(CUdeviceptr address)
{
	return release(address, free_now, nullptr);
}

static CUresult layer_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
	return release(address, free_in_order, stream);
}

/* It covers allocations that exist and those to come. Disabling it leaves pages accessible. */
static CUresult layer_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
	CUresult result = driver_real.cuCtxEnablePeerAccess(peer, flags);
	struct desk *desk = desk_of(peer);
	CUdevice gpu;

	if (result || !desk || driver.cuCtxGetDevice(&gpu))
		return result;
	share_lock();
	for (struct arena *arena = arenas; arena && !result; arena = arena->next)
		if (arena->shape.kind == ARENA_ALLOCATION && arena->shape.desk == desk &&
		    !(desk->gpus & gpu_bit(gpu)))
			result =
				physical_grant(arena->shape.start, arena->shape.size, gpu_bit(gpu));
	desk->gpus |= result ? 0 : gpu_bit(gpu);
	share_unlock();
	if (result)
		driver.cuCtxDisablePeerAccess(peer);
	return result;
}

struct retention {
	CUcontext *context;
	CUdevice gpu;
};

static CUresult try_retention(void *argument)
{
	const struct retention *retention = argument;

	return driver_real.cuDevicePrimaryCtxRetain(retention->context, retention->gpu);
}

/* A new worker's context needs room too. */
static CUresult layer_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu)
{
	return merge_make_room(try_retention, &(struct retention){context, gpu});
}

void allocate_layer(void)
{
	LAYER(cuMemAlloc_v2);
	LAYER(cuMemFree_v2);
	LAYER(cuMemFreeAsync);
	LAYER(cuCtxEnablePeerAccess);
	LAYER(cuDevicePrimaryCtxRetain);
}
