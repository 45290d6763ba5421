#include "shim/partitions/split.h"

static bool split_whole(struct split_gpu *gpu, const CUdevResource *whole, unsigned size,
                        unsigned flags, struct sm_split *split)
{
	CUdevResource spare = {};
	unsigned groups = SM_UNITS_MAX - 1;

	gpu->error = gpu->split_by_count(gpu->units, &groups, whole, &spare, flags, size);
	if (gpu->error || !groups)
		return false;
	gpu->units[groups] = spare;
	*split = (struct sm_split){
		.total = whole->sm.smCount,
		.group_size = gpu->units[0].sm.smCount,
		.groups = groups,
		.spare = spare.type == CU_DEV_RESOURCE_TYPE_SM ? spare.sm.smCount : 0,
	};
	return true;
}

bool split_gpu_by(void *opaque, unsigned size, struct sm_split *split)
{
	struct split_gpu *gpu = opaque;
	CUdevResource whole = {};

	gpu->error = gpu->get_resource(gpu->device, &whole, CU_DEV_RESOURCE_TYPE_SM);
	if (gpu->error || !split_whole(gpu, &whole, size ?: 1, 0, split))
		return false;
	if (!size || split->group_size == size)
		return true;
	/* The driver rounded up to keep large clusters possible; a finer step gives those up. */
	return split_whole(gpu, &whole, size, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING,
	                   split);
}
