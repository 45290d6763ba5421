#include "shim/cap/sizes.h"

#include <stdckdint.h>
#include <sys/param.h>

#define PITCH_ALIGNMENT 512
/* An array is stored in tiles. */
#define TILE_BYTES 64
#define TILE_ROWS 8

/* Saturates, so that an absurd size does not wrap around to a small one. */
static uint64_t times(uint64_t left, uint64_t right)
{
	uint64_t product;

	return ckd_mul(&product, left, right) ? UINT64_MAX : product;
}

static uint64_t padded(uint64_t size, uint64_t unit)
{
	return times(size / unit + !!(size % unit), unit);
}

uint64_t sizes_pitched(size_t width, size_t height)
{
	return times(padded(width, PITCH_ALIGNMENT), height);
}

/* For block-compressed and video formats this is an upper bound. */
static unsigned element_bytes(CUarray_format format, unsigned channels)
{
	switch (format) {
	case CU_AD_FORMAT_UNSIGNED_INT8:
	case CU_AD_FORMAT_SIGNED_INT8:
	case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
	case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4:
		return channels;
	case CU_AD_FORMAT_UNSIGNED_INT32:
	case CU_AD_FORMAT_SIGNED_INT32:
	case CU_AD_FORMAT_FLOAT:
		return 4 * channels;
	case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
		return 1;
	default:
		return 2 * channels;
	}
}

static uint64_t at_level(size_t extent, unsigned level)
{
	return MAX(extent >> level, 1);
}

uint64_t sizes_array(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
	if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
		return 0;

	unsigned element = element_bytes(shape->Format, shape->NumChannels);
	bool layered = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
	size_t longest = MAX(MAX(shape->Width, shape->Height), layered ? 0 : shape->Depth);
	uint64_t sum = 0;

	for (unsigned level = 0; level < MIN(MAX(levels, 1), 64) && longest >> level; level++) {
		uint64_t row = padded(times(at_level(shape->Width, level), element), TILE_BYTES);
		uint64_t plane = times(row, padded(at_level(shape->Height, level), TILE_ROWS));

		sum += MIN(times(plane, at_level(shape->Depth, layered ? 0 : level)),
		           UINT64_MAX - sum);
	}
	return sum;
}

uint64_t sizes_flat_array(const CUDA_ARRAY_DESCRIPTOR *shape)
{
	if (!shape)
		return 0;
	return sizes_array(&(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
	                                              shape->NumChannels, 0},
	                   1);
}
