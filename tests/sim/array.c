/* Arrays, which are rows of device memory behind a handle, and the copies that name them. */
#include "tests/sim/memory.h"

struct CUarray_st {
	struct allocation *allocation;
	size_t pitch, height;
};

static size_t format_size(CUarray_format format)
{
	switch (format) {
	case CU_AD_FORMAT_UNSIGNED_INT8:
	case CU_AD_FORMAT_SIGNED_INT8:
		return 1;
	case CU_AD_FORMAT_UNSIGNED_INT16:
	case CU_AD_FORMAT_SIGNED_INT16:
	case CU_AD_FORMAT_HALF:
		return 2;
	default:
		return 4;
	}
}

CUresult impl_cuArray3DCreate_v2(CUarray *result, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	CUcontext context;

	TRY(context_current_real(&context));
	REQUIRE(result && shape, INVALID_VALUE);
	CUarray array = keep(sizeof(*array));
	array->pitch = shape->Width * shape->NumChannels * format_size(shape->Format);
	array->height = shape->Height ? shape->Height : 1;
	size_t size = array->pitch * array->height * (shape->Depth ? shape->Depth : 1);
	TRY(memory_allocate(MEMORY_ARRAY, size, context->gpu, context, &array->allocation));
	*result = array;
	return CUDA_SUCCESS;
}

CUresult impl_cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
	REQUIRE(shape, INVALID_VALUE);
	return impl_cuArray3DCreate_v2(
		array, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
	                                          shape->NumChannels, 0});
}

CUresult impl_cuArrayDestroy(CUarray array)
{
	REQUIRE(array && array->allocation->object.state == ALIVE, INVALID_HANDLE);
	return memory_free(array->allocation->start, MEMORY_ARRAY);
}

CUdeviceptr array_address(CUarray array, size_t *pitch, size_t *height)
{
	if (!array || array->allocation->object.state != ALIVE)
		return 0;
	SET_IF_WANTED(pitch, array->pitch);
	SET_IF_WANTED(height, array->height);
	return array->allocation->start;
}

static CUdeviceptr at(CUarray array, size_t offset)
{
	return array_address(array, nullptr, nullptr) + offset;
}

CUresult impl_cuMemcpyHtoA_v2(CUarray to, size_t offset, const void *from, size_t size)
{
	return impl_cuMemcpyHtoD_v2(at(to, offset), from, size);
}

CUresult impl_cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void *from, size_t size,
                                   CUstream stream)
{
	return impl_cuMemcpyHtoDAsync_v2(at(to, offset), from, size, stream);
}

CUresult impl_cuMemcpyAtoH_v2(void *to, CUarray from, size_t offset, size_t size)
{
	return impl_cuMemcpyDtoH_v2(to, at(from, offset), size);
}

CUresult impl_cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t offset, size_t size,
                                   CUstream stream)
{
	return impl_cuMemcpyDtoHAsync_v2(to, at(from, offset), size, stream);
}

CUresult impl_cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size)
{
	return impl_cuMemcpyDtoD_v2(at(to, offset), from, size);
}

CUresult impl_cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size)
{
	return impl_cuMemcpyDtoD_v2(to, at(from, offset), size);
}

CUresult impl_cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                              size_t size)
{
	return impl_cuMemcpyDtoD_v2(at(to, to_offset), at(from, from_offset), size);
}
