/* Allocation and freeing: the cap, who owns memory, where it lies, and the implied wait. */
#include "shim/cap/blocks.h"
#include "shim/cap/ordered.h"
#include "shim/cap/sizes.h"
#include "shim/contexts/owned.h"
#include "shim/contexts/wait.h"
#include "shim/device.h"
#include "shim/guard/guard.h"
#include "shim/guard/pages.h"
#include "shim/hooks/hooks.h"
#include "shim/lanes/pooling.h"
#include "shim/lanes/replay.h"
#include "shim/pointer.h"
#include "shim/rebind/imports.h"

static void look_for_pool(void)
{
	struct context *context = context_current();

	if (context && context->device->merged_count)
		pooling_look();
}

static CUresult add_memory(CUresult result, CUdeviceptr *address, size_t size)
{
	look_for_pool();
	return pages_add(owned_add(OWNED_MEMORY, address, result), address, size);
}

static void remove_memory(enum owned_kind kind, CUdeviceptr address)
{
	owned_remove(kind, address);
	if (lanes_epoch && address)
		wait_for_replays(pointer_describe(address).device);
}

#define COUNTED(bytes, address, call) BLOCK_ALLOCATE(BLOCK_MEMORY, nullptr, bytes, address, call)

CUresult hook_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	return add_memory(COUNTED(size, address, driver.cuMemAlloc_v2(address, size)), address,
	                  size);
}

CUresult hook_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_size)
{
	CUresult result =
		COUNTED(sizes_pitched(width, height), address,
	                driver.cuMemAllocPitch_v2(address, pitch, width, height, element_size));

	return result ?: add_memory(result, address, *pitch * height);
}

CUresult hook_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
	return add_memory(COUNTED(size, address, driver.cuMemAllocManaged(address, size, flags)),
	                  address, size);
}

CUresult hook_cuMemFree_v2(CUdeviceptr address)
{
	imports_remove(address);
	remove_memory(OWNED_MEMORY, address);
	return pools_settle(BLOCK_FREE(BLOCK_MEMORY, address, driver.cuMemFree_v2(address)));
}

/* Pooled and mapped memory belongs to no context. */
CUresult hook_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
	return pages_add(ordered_allocate(address, size, nullptr, stream), address, size);
}

CUresult hook_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
	if (!pool)
		return driver.cuMemAllocFromPoolAsync(address, size, pool, stream);
	return pages_add(ordered_allocate(address, size, pool, stream), address, size);
}

CUresult hook_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
	struct lane_op op;

	imports_remove(address);
	owned_remove(OWNED_MEMORY, address);
	return BLOCK_FREE(BLOCK_MEMORY, address,
	                  lane_begin(&op, stream)
	                          ?: lane_end(&op, driver.cuMemFreeAsync(address, op.stream)
	                                                   ?: replay_note(&op)));
}

CUresult hook_cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool,
                                     CUmemPoolPtrExportData *shared)
{
	CUresult result = driver.cuMemPoolImportPointer(address, pool, shared);

	return pages_add(imports_add(result, address, nullptr), address, 0);
}

CUresult hook_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	look_for_pool();
	return pages_add(block_map(address, size, offset, handle, flags), &address, size);
}

CUresult hook_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
	CUresult result = imports_add(driver.cuIpcOpenMemHandle_v2(address, handle, flags), address,
	                              context_current_real());

	return pages_add(owned_add(OWNED_IMPORT, address, result), address, 0);
}

CUresult hook_cuIpcCloseMemHandle(CUdeviceptr address)
{
	imports_remove(address);
	owned_remove(OWNED_IMPORT, address);
	wait_for_current_replays();
	return driver.cuIpcCloseMemHandle(address);
}

CUresult hook_cuMemAllocHost_v2(void **address, size_t size)
{
	return owned_add(OWNED_HOST_MEMORY, address, driver.cuMemAllocHost_v2(address, size));
}

CUresult hook_cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
	return owned_add(OWNED_HOST_MEMORY, address, driver.cuMemHostAlloc(address, size, flags));
}

CUresult hook_cuMemFreeHost(void *address)
{
	remove_memory(OWNED_HOST_MEMORY, (CUdeviceptr)address);
	return driver.cuMemFreeHost(address);
}

CUresult hook_cuMemHostRegister_v2(void *address, size_t size, unsigned flags)
{
	return owned_add(OWNED_REGISTRATION, &address,
	                 driver.cuMemHostRegister_v2(address, size, flags));
}

CUresult hook_cuMemHostUnregister(void *address)
{
	remove_memory(OWNED_REGISTRATION, (CUdeviceptr)address);
	return driver.cuMemHostUnregister(address);
}

static void show_owner(CUpointer_attribute attribute, void *value, CUdeviceptr address)
{
	CUdeviceptr start;

	if (attribute != CU_POINTER_ATTRIBUTE_CONTEXT || !lanes_epoch ||
	    driver.cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address))
		return;
	for (int kind = OWNED_MEMORY; kind < OWNED_KINDS; kind++) {
		struct context *owner = owned_by(kind, start);

		if (context_is_shown(owner))
			*(CUcontext *)value = owner->handle;
	}
}

CUresult hook_cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
	CUresult result = driver.cuPointerGetAttribute(value, attribute, address);

	if (!result)
		show_owner(attribute, value, address);
	else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && guard_is_scanning())
		guard_explain_query(address);
	return result;
}

CUresult hook_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                     CUdeviceptr address)
{
	CUresult result = driver.cuPointerGetAttributes(count, attributes, values, address);

	for (unsigned i = 0; i < count && !result; i++)
		show_owner(attributes[i], values[i], address);
	return result;
}
