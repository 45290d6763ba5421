#include "shim/lanes/copy.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/gate/gate.h"
#include "shim/pointer.h"

/* Only work between plain device memory returns early; between GPUs it orders both of them. */
static CUresult classify(struct copy *copy, struct context *caller)
{
	CUresult result = CUDA_SUCCESS;
	unsigned flags = 0;

	cuCtxGetFlags(&flags);
	copy->blocks = flags & CU_CTX_SYNC_MEMOPS;
	for (size_t i = 0; i < ARRAY_SIZE(copy->operands) && !result; i++) {
		if (!copy->operands[i])
			continue;

		struct pointer pointer = pointer_describe(copy->operands[i]);

		copy->blocks |= !pointer.device || pointer.is_synchronous;
		if (pointer.device && pointer.device != caller->device) {
			copy->peers[i] = pointer_context(&pointer);
			result = lanes_order(copy->peers[i], caller);
		}
	}
	return result;
}

CUresult copy_begin(struct copy *copy, CUstream stream)
{
	struct context *caller = lanes_epoch ? context_current() : nullptr;
	CUresult result = (caller ? classify(copy, caller) : CUDA_SUCCESS)
	                          ?: lane_begin_as(&copy->op, stream, !copy->has_twin);

	if (!result)
		gate_admit(&copy->op, nullptr);
	if (result || !copy->op.lane || copy->has_twin)
		return result;
	result = lane_step_aside(&copy->op, stream);
	return result ? lane_end(&copy->op, result) : CUDA_SUCCESS;
}

static CUresult end_on_lane(struct copy *copy, CUresult result)
{
	if (!copy->op.lane || !copy->has_twin || !copy->blocks)
		return lane_end(&copy->op, result);

	struct driver_scope scope = driver_enter(nullptr);

	result = lane_end_and_wait(&copy->op, result);
	driver_leave(scope);
	return result;
}

CUresult copy_end(struct copy *copy, CUresult result)
{
	result = end_on_lane(copy, result);
	for (size_t i = 0; i < ARRAY_SIZE(copy->peers) && !result; i++)
		if (copy->peers[i] && copy->peers[i]->alive)
			result = lanes_order(context_current(), copy->peers[i]);
	return result;
}
