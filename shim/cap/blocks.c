#include "shim/cap/blocks.h"

#include "shim/cap/cap.h"
#include "shim/cap/pools.h"
#include "shim/driver.h"

#include <stdlib.h>
#include <sys/param.h>

#define SMALL_ALIGNMENT 512
#define BYTES_MAX (UINT64_C(1) << 60)

struct block {
	struct device *device;
	/* The primary or native context that takes it along, or null. */
	const struct context *context;
	uint64_t bytes;
	enum block_kind kind;
	uintptr_t handle;
	/* The program's references and mappings. It is listed while there are any. */
	unsigned holds;
};

struct mapping {
	/* Null for imported and host memory. */
	struct block *block;
	size_t size;
};

static struct table blocks[BLOCK_KINDS];
static struct table mappings;
/* Guards the holds and changes to the lists, and is never held across a driver call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Allocations of up to half a page share pages; larger ones get their own. */
static uint64_t footprint(uint64_t bytes)
{
	uint64_t unit = bytes > ROOM_PAGE / 2 ? ROOM_PAGE : SMALL_ALIGNMENT;

	return roundup(MIN(bytes, BYTES_MAX), unit);
}

/* What a merged or green context allocates belongs to the primary one. */
static const struct context *allocating_context(void)
{
	const struct context *context = context_of(context_current_real());
	CUdevice ordinal;

	if (context || driver.cuCtxGetDevice(&ordinal) || !device_of(ordinal))
		return context;
	return &device_of(ordinal)->primary;
}

CUresult block_begin(struct block **block, struct device *device, uint64_t bytes)
{
	const struct context *context = device || !bytes ? nullptr : allocating_context();
	struct block made = {context ? context->device : device, context, footprint(bytes),
	                     .holds = 1};

	*block = nullptr;
	if (!made.device || !bytes)
		return CUDA_SUCCESS;
	if (!pools_make_room(made.device, made.bytes))
		return cap_refuse(made.device, bytes);
	if (!(*block = malloc(sizeof(made)))) {
		cap_adjust(made.device, -made.bytes);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	**block = made;
	return CUDA_SUCCESS;
}

static void discard(struct block *block)
{
	cap_adjust(block->device, -block->bytes);
	free(block);
}

CUresult block_end(struct block *block, enum block_kind kind, uintptr_t handle, CUresult result)
{
	if (block && result)
		discard(block);
	if (!block || result)
		return result;
	block->kind = kind;
	block->handle = handle;
	pthread_mutex_lock(&lock);
	if (!table_put(&blocks[kind], (void *)handle, block))
		discard(block);
	pthread_mutex_unlock(&lock);
	return result;
}

struct block *block_of(enum block_kind kind, uintptr_t handle)
{
	return table_find(&blocks[kind], (void *)handle);
}

CUresult block_release(struct block *block, CUresult result)
{
	if (!block || result)
		return result;
	pthread_mutex_lock(&lock);
	if (!--block->holds) {
		/* The driver may already have given the handle to another thread. */
		if (block_of(block->kind, block->handle) == block)
			table_take(&blocks[block->kind], (void *)block->handle);
		discard(block);
	}
	pthread_mutex_unlock(&lock);
	return result;
}

static struct block *hold(CUmemGenericAllocationHandle handle)
{
	pthread_mutex_lock(&lock);

	struct block *block = block_of(BLOCK_HANDLE, handle);

	if (block)
		block->holds++;
	pthread_mutex_unlock(&lock);
	return block;
}

/* The driver gives back the value that was mapped, even if that has been released. */
CUresult block_retain(CUmemGenericAllocationHandle *handle, void *address)
{
	CUresult result = driver.cuMemRetainAllocationHandle(handle, address);

	if (!result)
		hold(*handle);
	return result;
}

CUresult block_map(CUdeviceptr address, size_t size, size_t offset,
                   CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	CUresult result = driver.cuMemMap(address, size, offset, handle, flags);
	struct mapping *mapping = result ? nullptr : malloc(sizeof(*mapping));

	if (!mapping)
		return result;
	*mapping = (struct mapping){hold(handle), size};
	if (!table_put(&mappings, (void *)address, mapping)) {
		block_release(mapping->block, CUDA_SUCCESS);
		free(mapping);
	}
	return result;
}

/* The range stays reserved, so only the program itself could map it again meanwhile. */
CUresult block_unmap(CUdeviceptr address, size_t size)
{
	CUresult result = driver.cuMemUnmap(address, size);

	for (CUdeviceptr at = address; !result && at < address + size;) {
		struct mapping *mapping = table_take(&mappings, (void *)at);

		at += mapping ? mapping->size : ROOM_PAGE;
		block_release(mapping ? mapping->block : nullptr, result);
		free(mapping);
	}
	return result;
}

static bool drop_if_in(void *value, void *context)
{
	struct block *block = value;

	if (block->context != context)
		return false;
	discard(block);
	return true;
}

void blocks_forget_context(const struct context *context)
{
	pthread_mutex_lock(&lock);
	table_sweep(&blocks[BLOCK_MEMORY], drop_if_in, (void *)context);
	table_sweep(&blocks[BLOCK_ARRAY], drop_if_in, (void *)context);
	pthread_mutex_unlock(&lock);
}
