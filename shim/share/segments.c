/* The virtual memory functions, for PyTorch's expandable segments; see pieces.h. */
#include "shim/share/segments.h"

#include "shim/share/buffers.h"
#include "shim/share/layer.h"
#include "shim/share/lessons.h"
#include "shim/share/merge.h"
#include "shim/share/pause.h"
#include "shim/share/physical.h"
#include "shim/share/pieces.h"
#include "shim/share/torch.h"
#include "shim/share/unshare.h"

#include <sys/param.h>

struct creation {
	CUmemGenericAllocationHandle *handle;
	size_t size;
	const CUmemAllocationProp *properties;
	unsigned long long flags;
};

/* The equipped desk of the current context, if PyTorch is calling; else null. */
static struct desk *torch_desk(void)
{
	struct desk *desk = unshare_is_final || !torch_is_calling() ? nullptr : desk_current();

	share_lock();
	if (desk && !desk_equip(desk))
		desk = nullptr;
	share_unlock();
	return desk;
}

static struct arena *segment_at(CUdeviceptr address)
{
	struct arena *arena = arenas;

	while (arena && (arena->shape.kind != ARENA_SEGMENT ||
	                 address - arena->shape.start >= arena->shape.size))
		arena = arena->next;
	return arena;
}

static CUresult layer_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                          CUdeviceptr hint, unsigned long long flags)
{
	CUresult result = driver_real.cuMemAddressReserve(address, size, alignment, hint, flags);
	struct desk *desk = result || (*address | size) % PAGE_BYTES ? nullptr : torch_desk();

	if (desk) {
		share_lock();
		arena_add((struct arena_shape){ARENA_SEGMENT, *address, size, desk,
		                               .is_divided = true});
		share_unlock();
	}
	return result;
}

static CUresult layer_cuMemAddressFree(CUdeviceptr address, size_t size)
{
	share_lock();

	struct arena *segment = segment_at(address);
	CUresult result = driver_real.cuMemAddressFree(address, size);

	if (segment && !result)
		arena_remove(segment);
	share_unlock();
	return result;
}

static bool is_plain(const struct creation *creation, const struct desk *desk)
{
	const CUmemAllocationProp *properties = creation->properties;

	return creation->handle && properties && !creation->flags && creation->size &&
	       creation->size % PAGE_BYTES == 0 && properties->type == desk->properties.type &&
	       properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
	       properties->location.id == desk->device->ordinal &&
	       !(properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) &&
	       !properties->allocFlags.compressionType && !properties->allocFlags.usage;
}

static CUresult try_creation(void *argument)
{
	const struct creation *creation = argument;
	struct desk *desk = torch_desk();

	if (!desk || !is_plain(creation, desk))
		return driver_real.cuMemCreate(creation->handle, creation->size,
		                               creation->properties, creation->flags);

	CUresult result =
		piece_create(creation->handle, desk, creation->size, creation->properties);

	if (!result)
		merge_keep_headroom();
	return result;
}

static CUresult layer_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                                  const CUmemAllocationProp *properties, unsigned long long flags)
{
	return merge_make_room(try_creation, &(struct creation){handle, size, properties, flags});
}

static CUresult layer_cuMemRelease(CUmemGenericAllocationHandle handle)
{
	struct piece *piece = piece_of(handle);

	if (!piece)
		return driver_real.cuMemRelease(handle);
	share_lock();

	bool is_held = piece->holds;

	if (is_held)
		piece_release(piece);
	share_unlock();
	return is_held ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Whatever is mapped in a segment is listed, as a block that starts there may run on into pages. */
static CUresult layer_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                               CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct piece *piece = piece_of(handle);
	CUresult result = CUDA_SUCCESS;

	share_lock();

	struct arena *segment = segment_at(address);
	bool is_inside = segment && size <= segment->shape.start + segment->shape.size - address;
	bool is_paged = is_inside && piece && !piece->real && !piece->address &&
	                piece->desk == segment->shape.desk && size == piece->size && !offset &&
	                !flags;

	if (is_inside && !arena_list(segment, address, size))
		result = CUDA_ERROR_OUT_OF_MEMORY;
	else if (is_paged)
		result = piece_map(piece, segment, address);
	share_unlock();
	if (result || is_paged)
		return result;
	return piece_make_real(&handle)
	               ?: driver_real.cuMemMap(address, size, offset, handle, flags);
}

/* Calls `on_piece` for each piece in the range, and `on_rest` for what lies between them. */
static CUresult divide(CUdeviceptr at, size_t size,
                       CUresult (*on_piece)(struct piece *, const void *),
                       CUresult (*on_rest)(CUdeviceptr, size_t, const void *), const void *argument)
{
	CUdeviceptr end = at + size;
	CUresult result = CUDA_SUCCESS;

	share_lock();
	do {
		struct piece *piece = piece_in(at, end - at);
		CUdeviceptr next = !piece                ? end
		                   : piece->address > at ? piece->address
		                                         : at + piece->size;

		if (!piece || piece->address > at)
			result = on_rest(at, next - at, argument);
		else if (piece->address < at || next > end)
			result = CUDA_ERROR_INVALID_VALUE;
		else
			result = on_piece(piece, argument);
		at = next;
	} while (!result && at < end);
	share_unlock();
	return result;
}

static CUresult unmap_piece(struct piece *piece, const void *)
{
	piece_unmap(piece);
	return CUDA_SUCCESS;
}

static CUresult unmap_rest(CUdeviceptr start, size_t size, const void *)
{
	return driver_real.cuMemUnmap(start, size);
}

/* The program has waited for its own work, but knows nothing of a lesson's on another stream. */
static CUresult layer_cuMemUnmap(CUdeviceptr address, size_t size)
{
	struct arena *arena = arena_lock_at(address);
	struct desk *desk =
		arena && arena->shape.kind == ARENA_SEGMENT ? arena->shape.desk : nullptr;

	if (desk)
		buffers_remove(arena, address, size);
	if (arena)
		arena_unlock(arena);
	if (desk && lessons_settle())
		pause_wait_as_free(desk->context);
	return divide(address, size, unmap_piece, unmap_rest, nullptr);
}

struct rights {
	const CUmemAccessDesc *list;
	size_t count;
	uint64_t gpus;
};

static CUresult allow_rest(CUdeviceptr start, size_t size, const void *argument)
{
	const struct rights *rights = argument;

	return driver_real.cuMemSetAccess(start, size, rights->list, rights->count);
}

static CUresult allow_piece(struct piece *piece, const void *argument)
{
	const struct rights *rights = argument;

	return piece->real ? allow_rest(piece->address, piece->size, rights)
	                   : physical_grant(piece->address, piece->size, rights->gpus);
}

/* The first piece in the range as a handle, or 0. *end gets its end. */
static CUmemGenericAllocationHandle handle_in(CUdeviceptr start, size_t size, CUdeviceptr *end)
{
	share_lock();

	struct piece *piece = piece_in(start, size);

	*end = piece ? piece->address + piece->size : start + size;
	share_unlock();
	return (CUmemGenericAllocationHandle)piece;
}

CUresult segments_make_real(CUdeviceptr at, size_t size)
{
	CUresult result = CUDA_SUCCESS;

	for (CUdeviceptr end = at + size; at < end && !result;) {
		CUmemGenericAllocationHandle handle = handle_in(at, end - at, &at);

		result = piece_make_real(&handle);
	}
	return result;
}

/* Pages can only be opened to more GPUs. */
static CUresult layer_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *list,
                                     size_t count)
{
	struct rights rights = {list, count, 0};

	for (size_t i = 0; list && i < count; i++) {
		if (list[i].flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE ||
		    list[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
		    !device_of(list[i].location.id))
			return segments_make_real(address, size)
			               ?: allow_rest(address, size, &rights);
		rights.gpus |= gpu_bit(list[i].location.id);
	}
	return divide(address, size, allow_piece, allow_rest, &rights);
}

/* For memory from cuMemAlloc this fails, which is how libraries tell the two kinds apart. */
static CUresult layer_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle,
                                                  void *address)
{
	struct arena_shape shape = {};

	if (arena_shape_at((CUdeviceptr)address, &shape) && shape.token)
		return driver_real.cuMemRetainAllocationHandle(handle, (void *)shape.token);
	share_lock();

	struct piece *piece = handle ? piece_in((CUdeviceptr)address, 1) : nullptr;

	if (piece) {
		piece->holds++;
		*handle = (CUmemGenericAllocationHandle)piece;
	}
	share_unlock();
	return piece ? CUDA_SUCCESS : driver_real.cuMemRetainAllocationHandle(handle, address);
}

static CUresult layer_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                             CUmemGenericAllocationHandle handle)
{
	struct piece *piece = properties ? piece_of(handle) : nullptr;

	if (!piece)
		return driver_real.cuMemGetAllocationPropertiesFromHandle(properties, handle);
	*properties = piece->properties;
	return CUDA_SUCCESS;
}

static CUresult layer_cuMemExportToShareableHandle(void *shareable,
                                                   CUmemGenericAllocationHandle handle,
                                                   CUmemAllocationHandleType type,
                                                   unsigned long long flags)
{
	return piece_make_real(&handle)
	               ?: driver_real.cuMemExportToShareableHandle(shareable, handle, type, flags);
}

void segments_layer(void)
{
	LAYER(cuMemAddressReserve);
	LAYER(cuMemAddressFree);
	LAYER(cuMemCreate);
	LAYER(cuMemRelease);
	LAYER(cuMemMap);
	LAYER(cuMemUnmap);
	LAYER(cuMemSetAccess);
	LAYER(cuMemRetainAllocationHandle);
	LAYER(cuMemGetAllocationPropertiesFromHandle);
	LAYER(cuMemExportToShareableHandle);
}
