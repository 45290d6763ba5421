#include "shim/share/ipc.h"

#include "shim/log/log.h"
#include "shim/share/allocate.h"
#include "shim/share/layer.h"
#include "shim/share/pause.h"
#include "shim/share/physical.h"
#include "shim/share/unshare.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define TICKET_MAGIC "Cushion pages 1"

struct ticket {
	char magic[sizeof(TICKET_MAGIC)];
	uint64_t id;
	uint64_t size;
	struct peer owner;
};

static_assert(sizeof(struct ticket) <= sizeof(CUipcMemHandle), "a ticket travels as a handle");

static struct arena *find(enum arena_kind kind, uint64_t id)
{
	struct arena *arena = arenas;

	while (arena && (arena->shape.kind != kind || !id || arena->ipc_id != id))
		arena = arena->next;
	return arena;
}

static CUresult layer_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
	static uint64_t exports;
	struct arena_shape shape;

	if (!handle || !arena_shape_at(address, &shape) || shape.kind != ARENA_ALLOCATION)
		return driver_real.cuIpcGetMemHandle(handle, address);

	CUresult result = unshare_pin(shape.start, shape.size);
	struct ticket ticket;

	if (result)
		return result;
	memset(&ticket, 0, sizeof(ticket));
	memcpy(ticket.magic, TICKET_MAGIC, sizeof(ticket.magic));
	ticket.size = shape.size;
	ticket.owner = peer_self;
	share_lock();

	struct arena *arena = arena_near(address);

	/* Unique among all workers, as an importer knows its imports by this alone. */
	if (arena && !arena->ipc_id)
		arena->ipc_id = XXH3_64bits_withSeed(&peer_self, sizeof(peer_self), ++exports);
	ticket.id = arena ? arena->ipc_id : 0;
	share_unlock();
	*handle = (CUipcMemHandle){};
	memcpy(handle, &ticket, sizeof(ticket));
	return CUDA_SUCCESS;
}

void ipc_answer(const struct message *question, struct message *answer)
{
	struct arena *arena = find(ARENA_ALLOCATION, question->entries[0].hash);

	for (size_t i = question->entries[0].index;
	     arena && i < arena->page_count && answer->count < DESK_BATCH &&
	     !physical_export(&arena->pages[i], &answer->descriptors[answer->count]);
	     i++)
		answer->count++;
}

static CUresult refuse(int error)
{
	if (log_first("ipc_unreachable", error))
		log_finding(
			"ipc_unreachable", error,
			LOG_FIELDS(LOG_TEXT(
				"fix",
				"Run both processes as one user with one CUSHION_RUN_DIR, or the exporter with CUSHION_SHARE=off.")),
			"cannot open an IPC handle from a process with CUSHION_SHARE=weights: %s",
			error ? strerror(error) : "it has freed the memory");
	return CUDA_ERROR_INVALID_VALUE;
}

/* Maps the next pages, and adds their number to *mapped. A mapping keeps its memory alive. */
static CUresult fetch_batch(const struct ticket *ticket, CUdeviceptr start, size_t *mapped)
{
	struct message message = {MESSAGE_IPC, .count = 1,
	                          .entries[0] = {.hash = ticket->id, .index = *mapped}};
	int error = peer_ask(&ticket->owner, &message);
	CUresult result = CUDA_SUCCESS;

	if (error || !message.count)
		return refuse(error);
	for (size_t i = 0; i < message.count && *mapped < pages_in(ticket->size) && !result; i++) {
		struct memory memory = {0, message.descriptors[i]};

		if ((result = physical_import(&memory)))
			break;
		result = physical_map_all(start + *mapped * PAGE_BYTES, &memory, 1);
		driver_real.cuMemRelease(memory.handle);
		*mapped += !result;
	}
	message_close_descriptors(&message);
	return result;
}

static CUresult list_import(struct arena_shape shape, uint64_t id)
{
	share_lock();

	struct arena *arena = arena_add(shape);
	bool is_listed = arena && arena_list(arena, shape.start, shape.size);

	if (is_listed) {
		arena->ipc_id = id;
		arena->opens = 1;
	} else if (arena) {
		arena_remove(arena);
	}
	share_unlock();
	return is_listed ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult map_import(const struct ticket *ticket, struct arena_shape *shape)
{
	size_t reserved = pages_in(ticket->size) * PAGE_BYTES;
	size_t mapped = 0;
	CUdevice gpu;
	CUresult result = driver.cuCtxGetDevice(&gpu)
	                          ?: driver_real.cuMemAddressReserve(&shape->start, reserved,
	                                                             PAGE_BYTES, 0, 0);

	if (result)
		return result;
	while (!result && mapped * PAGE_BYTES < reserved)
		result = fetch_batch(ticket, shape->start, &mapped);
	result = result ?: physical_allow(shape->start, reserved, gpu_bit(gpu), true);
	result = result ?: list_import(*shape, ticket->id);
	if (result && mapped)
		driver_real.cuMemUnmap(shape->start, mapped * PAGE_BYTES);
	if (result)
		driver_real.cuMemAddressFree(shape->start, reserved);
	return result;
}

/* A context that opens a handle again gets the same address, and must close it as often. */
static bool reopen(CUdeviceptr *address, uint64_t id, CUcontext context)
{
	share_lock();

	struct arena *arena = find(ARENA_IMPORT, id);
	bool is_open = arena && arena->shape.context == context;

	if (is_open) {
		arena->opens++;
		*address = arena->shape.start;
	}
	share_unlock();
	return is_open;
}

static CUresult layer_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle,
                                            unsigned flags)
{
	struct ticket ticket;

	memcpy(&ticket, &handle, sizeof(ticket));
	if (!address || memcmp(ticket.magic, TICKET_MAGIC, sizeof(ticket.magic)) != 0)
		return driver_real.cuIpcOpenMemHandle_v2(address, handle, flags);
	if (!memcmp(&ticket.owner, &peer_self, sizeof(peer_self)))
		return CUDA_ERROR_INVALID_CONTEXT;

	struct arena_shape shape = {ARENA_IMPORT, .size = ticket.size};

	driver.cuCtxGetCurrent(&shape.context);
	if (reopen(address, ticket.id, shape.context))
		return CUDA_SUCCESS;

	CUresult result = driver_real.cuMemAlloc_v2(&shape.token, 1);

	if (!result && (result = map_import(&ticket, &shape)))
		driver_real.cuMemFree_v2(shape.token);
	if (!result)
		*address = shape.start;
	return result;
}

static CUresult layer_cuIpcCloseMemHandle(CUdeviceptr address)
{
	struct arena_shape shape;

	if (!arena_shape_at(address, &shape) || shape.kind != ARENA_IMPORT ||
	    shape.start != address)
		return driver_real.cuIpcCloseMemHandle(address);
	share_lock();

	struct arena *arena = arena_near(address);
	bool is_last = arena && !--arena->opens;

	if (is_last)
		arena->ipc_id = 0;
	share_unlock();
	if (!is_last)
		return CUDA_SUCCESS;

	struct driver_scope scope = driver_enter(nullptr);
	CUresult result = driver_real.cuMemFree_v2(shape.token);

	driver_leave(scope);
	share_lock();
	allocate_discard(arena);
	share_unlock();
	return result;
}

void ipc_layer_exports(void)
{
	LAYER(cuIpcGetMemHandle);
}

void ipc_layer_imports(void)
{
	LAYER(cuIpcOpenMemHandle_v2);
	LAYER(cuIpcCloseMemHandle);
}
