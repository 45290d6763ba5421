/* Arrays, textures and surfaces, which end with the context that made them. */
#include "shim/cap/blocks.h"
#include "shim/cap/sizes.h"
#include "shim/contexts/owned.h"
#include "shim/contexts/wait.h"
#include "shim/hooks/hooks.h"

#define CREATE(kind, array, bytes, call)                                                           \
	owned_add(kind, array, BLOCK_ALLOCATE(BLOCK_ARRAY, nullptr, bytes, array, call))

CUresult hook_cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
	return CREATE(OWNED_ARRAY, array, sizes_flat_array(shape),
	              driver.cuArrayCreate_v2(array, shape));
}

CUresult hook_cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	return CREATE(OWNED_ARRAY, array, sizes_array(shape, 1),
	              driver.cuArray3DCreate_v2(array, shape));
}

CUresult hook_cuArrayDestroy(CUarray array)
{
	owned_remove(OWNED_ARRAY, (uintptr_t)array);
	wait_for_current_replays();
	return BLOCK_FREE(BLOCK_ARRAY, array, driver.cuArrayDestroy(array));
}

CUresult hook_cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                     unsigned levels)
{
	return CREATE(OWNED_MIPMAP, array, sizes_array(shape, levels),
	              driver.cuMipmappedArrayCreate(array, shape, levels));
}

CUresult hook_cuMipmappedArrayDestroy(CUmipmappedArray array)
{
	owned_remove(OWNED_MIPMAP, (uintptr_t)array);
	wait_for_current_replays();
	return BLOCK_FREE(BLOCK_ARRAY, array, driver.cuMipmappedArrayDestroy(array));
}

CUresult hook_cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                                const CUDA_TEXTURE_DESC *sampling,
                                const CUDA_RESOURCE_VIEW_DESC *view)
{
	return owned_add(OWNED_TEXTURE, texture,
	                 driver.cuTexObjectCreate(texture, resource, sampling, view));
}

CUresult hook_cuTexObjectDestroy(CUtexObject texture)
{
	owned_remove(OWNED_TEXTURE, texture);
	return driver.cuTexObjectDestroy(texture);
}

CUresult hook_cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)
{
	return owned_add(OWNED_SURFACE, surface, driver.cuSurfObjectCreate(surface, resource));
}

CUresult hook_cuSurfObjectDestroy(CUsurfObject surface)
{
	owned_remove(OWNED_SURFACE, surface);
	return driver.cuSurfObjectDestroy(surface);
}
