#include "shim/share/pieces.h"

#include "shim/driver.h"
#include "shim/share/pause.h"
#include "shim/share/physical.h"
#include "shim/share/unshare.h"

#include <stdlib.h>
#include <utlist.h>

static struct piece *pieces;
static struct table pieces_by_handle;

CUresult piece_create(CUmemGenericAllocationHandle *handle, struct desk *desk, size_t size,
                      const CUmemAllocationProp *properties)
{
	size_t count = pages_in(size);
	struct piece *piece = calloc(1, sizeof(*piece) + count * sizeof(piece->memory[0]));
	CUresult result =
		piece ? physical_create(desk, piece->memory, count) : CUDA_ERROR_OUT_OF_MEMORY;

	if (!result && !table_put(&pieces_by_handle, piece, piece)) {
		physical_release(piece->memory, count);
		result = CUDA_ERROR_OUT_OF_MEMORY;
	}
	if (result) {
		free(piece);
		return result;
	}
	piece->desk = desk;
	piece->size = size;
	piece->properties = *properties;
	piece->holds = 1;
	share_lock();
	DL_APPEND(pieces, piece);
	share_unlock();
	*handle = (CUmemGenericAllocationHandle)piece;
	return CUDA_SUCCESS;
}

struct piece *piece_of(CUmemGenericAllocationHandle handle)
{
	return table_find(&pieces_by_handle, (void *)handle);
}

struct piece *piece_in(CUdeviceptr start, size_t size)
{
	struct piece *first = nullptr;

	for (struct piece *piece = pieces; piece; piece = piece->next)
		if (piece->address && piece->address < start + size &&
		    start < piece->address + piece->size &&
		    (!first || piece->address < first->address))
			first = piece;
	return first;
}

CUresult piece_map(struct piece *piece, struct arena *segment, CUdeviceptr address)
{
	CUresult result = physical_install(segment, address, piece->memory, pages_in(piece->size));

	if (!result)
		piece->address = address;
	return result;
}

static void free_if_unused(struct piece *piece)
{
	if (piece->holds || piece->address)
		return;
	if (piece->real)
		driver_real.cuMemRelease(piece->real);
	else
		physical_release(piece->memory, pages_in(piece->size));
	table_take(&pieces_by_handle, piece);
	DL_DELETE(pieces, piece);
	free(piece);
}

static void take_back_pages(struct piece *piece)
{
	for (size_t i = 0; i < pages_in(piece->size); i++)
		piece->memory[i] = physical_remove(arena_page_at(piece->address + i * PAGE_BYTES));
}

void piece_unmap(struct piece *piece)
{
	if (piece->real)
		driver_real.cuMemUnmap(piece->address, piece->size);
	else
		take_back_pages(piece);
	piece->address = 0;
	free_if_unused(piece);
}

void piece_release(struct piece *piece)
{
	piece->holds--;
	free_if_unused(piece);
}

/* `window` is room for the piece twice over. */
static CUresult copy_through(struct piece *piece, CUmemGenericAllocationHandle real,
                             CUdeviceptr window)
{
	struct desk *desk = piece->desk;
	uint64_t gpu = gpu_bit(desk->device->ordinal);
	CUdeviceptr source = window + piece->size;
	CUresult result = driver_real.cuMemMap(window, piece->size, 0, real, 0);

	if (result)
		return result;
	for (size_t i = 0; piece->address && i < pages_in(piece->size); i++)
		piece->memory[i] = arena_page_at(piece->address + i * PAGE_BYTES)->memory;
	if (!(result = physical_map_all(source, piece->memory, pages_in(piece->size)))) {
		result = physical_allow(window, piece->size, gpu, true);
		result = result ?: physical_allow(source, piece->size, gpu, false);
		result = result
		                 ?: driver_real.cuMemcpyDtoDAsync_v2(window, source, piece->size,
		                                                     desk->stream);
		result = result ?: driver.cuStreamSynchronize(desk->stream);
		driver_real.cuMemUnmap(source, piece->size);
	}
	driver_real.cuMemUnmap(window, piece->size);
	return result;
}

static CUresult copy_to_real(struct piece *piece, CUmemGenericAllocationHandle *real)
{
	CUdeviceptr window;
	CUresult result =
		driver_real.cuMemAddressReserve(&window, 2 * piece->size, PAGE_BYTES, 0, 0);

	if (result)
		return result;
	result = driver_real.cuMemCreate(real, piece->size, &piece->properties, 0);
	if (!result && (result = copy_through(piece, *real, window)))
		driver_real.cuMemRelease(*real);
	driver_real.cuMemAddressFree(window, 2 * piece->size);
	return result;
}

/* During a pause. */
static CUresult replace_pages(struct piece *piece)
{
	CUmemGenericAllocationHandle real;
	CUresult result = piece->desk->is_equipped ? copy_to_real(piece, &real)
	                                           : CUDA_ERROR_CONTEXT_IS_DESTROYED;

	if (result)
		return result;
	if (piece->address) {
		uint64_t gpus = arena_page_at(piece->address)->gpus;

		take_back_pages(piece);
		result = driver_real.cuMemMap(piece->address, piece->size, 0, real, 0)
		                 ?: physical_allow(piece->address, piece->size, gpus, true);
	}
	physical_release(piece->memory, pages_in(piece->size));
	piece->real = real;
	return result;
}

CUresult piece_make_real(CUmemGenericAllocationHandle *handle)
{
	struct piece *piece = piece_of(*handle);

	if (!piece)
		return CUDA_SUCCESS;
	share_lock();

	CUmemGenericAllocationHandle real = piece->real;

	share_unlock();

	CUresult result = real ? CUDA_SUCCESS : unshare_pause();

	if (!real && !result) {
		struct driver_scope scope = driver_enter(piece->desk->context);

		result = piece->real ? CUDA_SUCCESS : replace_pages(piece);
		real = piece->real;
		driver_leave(scope);
		pause_end();
		share_unlock();
	}
	*handle = real;
	return result;
}
