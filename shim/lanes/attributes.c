#include "shim/lanes/attributes.h"

#include "shim/driver.h"
#include "shim/lanes/hold.h"
#include "shim/lanes/route.h"

/* cuStreamCopyAttributes refuses streams of different green contexts. */
void attributes_apply(const struct lane *lane, const struct backing *backing)
{
	static const CUstreamAttrID ids[] = {
		CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW,
		CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY,
		CU_STREAM_ATTRIBUTE_PRIORITY,
		CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
		CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN,
	};

	if (!lane->customised || backing->stream == lane->home)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		CUstreamAttrValue value = {};

		if (ids[i] == CU_STREAM_ATTRIBUTE_PRIORITY &&
		    backing->priority != POLICY_PRIORITY_NORMAL)
			continue;
		if (!driver.cuStreamGetAttribute(lane->home, ids[i], &value))
			driver.cuStreamSetAttribute(backing->stream, ids[i], &value);
	}
}

CUresult attributes_changed(CUstream stream)
{
	struct lane_op op;

	/* A per-thread lane is made by its first use. */
	if (stream == CU_STREAM_PER_THREAD && !lane_begin(&op, stream))
		lane_end(&op, CUDA_SUCCESS);

	struct lane *lane = route_of(stream).lane;

	if (!lane)
		return CUDA_SUCCESS;
	hold_lock(lane);
	lane->customised = true;
	for (struct backing *backing = lane->backings; backing; backing = backing->next)
		attributes_apply(lane, backing);
	hold_unlock(lane);
	return CUDA_SUCCESS;
}
