/* The calls that only the memory cap cares about. Allocation itself is in memory.c and arrays.c. */
#include "shim/cap/cap.h"
#include "shim/cap/blocks.h"
#include "shim/cap/pools.h"
#include "shim/hooks/hooks.h"

CUresult hook_cuMemGetInfo_v2(size_t *available, size_t *total)
{
	CUresult result = pools_settle(driver.cuMemGetInfo_v2(available, total));
	CUdevice ordinal;

	if (result || driver.cuCtxGetDevice(&ordinal))
		return result;

	struct room room = cap_room(device_of(ordinal));

	if (room.limit && available)
		*available = room_free(room, *available);
	if (room.limit && total)
		*total = room.limit;
	return result;
}

CUresult hook_cuDeviceTotalMem_v2(size_t *total, CUdevice ordinal)
{
	CUresult result = driver.cuDeviceTotalMem_v2(total, ordinal);

	if (!result)
		*total = cap_room(device_of(ordinal)).limit ?: *total;
	return result;
}

CUresult hook_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties, unsigned long long flags)
{
	struct device *device = properties ? cap_device_at(properties->location) : nullptr;

	return BLOCK_ALLOCATE(BLOCK_HANDLE, device, device ? size : 0, handle,
	                      driver.cuMemCreate(handle, size, properties, flags));
}

CUresult hook_cuMemRelease(CUmemGenericAllocationHandle handle)
{
	return BLOCK_FREE(BLOCK_HANDLE, handle, driver.cuMemRelease(handle));
}

CUresult hook_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	return block_retain(handle, address);
}

CUresult hook_cuMemUnmap(CUdeviceptr address, size_t size)
{
	return block_unmap(address, size);
}

CUresult hook_cuMemPoolTrimTo(CUmemoryPool pool, size_t kept)
{
	return pools_settle(driver.cuMemPoolTrimTo(pool, kept));
}

CUresult hook_cuMemPoolDestroy(CUmemoryPool pool)
{
	return pool_destroy(pool);
}

CUresult hook_cuDeviceGraphMemTrim(CUdevice ordinal)
{
	return pools_settle(driver.cuDeviceGraphMemTrim(ordinal));
}
