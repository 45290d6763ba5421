#include "shim/launch/launch.h"

#include "shim/gate/gate.h"
#include "shim/guard/guard.h"
#include "shim/lanes/queue.h"
#include "shim/launch/repair.h"
#include "shim/launch/wide.h"

struct launch_arguments launch_arguments(const struct launch *launch)
{
	struct launch_arguments arguments = {.params = launch->params};

	for (void **entry = launch->extra; entry && entry[0] != CU_LAUNCH_PARAM_END; entry += 2) {
		if (entry[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
			arguments.packed = entry[1];
		else if (entry[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && entry[1])
			arguments.packed_size = *(size_t *)entry[1];
	}
	if (!arguments.packed)
		arguments.packed_size = 0;
	return arguments;
}

static inline __attribute__((always_inline)) CUresult queue(struct launch *launch)
{
	struct lane_op op;
	CUresult result = lane_begin(&op, launch->config.hStream);

	if (result)
		return result;
	if (op.lane && unlikely(wide_is_needed(launch, &op))) {
		lane_end(&op, CUDA_SUCCESS);
		return wide_launch(launch);
	}
	gate_admit(&op, launch);
	if (unlikely(op.narrow))
		return lane_end(&op, CUDA_SUCCESS) ?: gate_launch_narrowly(launch, op.narrow);
	result = launch_send_on(launch, &op);
	gate_admitted(&op);
	result = lane_end(&op, result);
	return unlikely(result) && op.lane && wide_may_help(result) ? wide_launch(launch) : result;
}

CUresult launch_queue(struct launch *launch)
{
	return queue(launch);
}

CUresult launch_submit(struct launch *launch)
{
	if (unlikely(load_relaxed(&queue_watches)))
		queue_note_launch(launch->kernel);

	CUcontext target = nullptr;
	CUresult result = guard_is_scanning() ? guard_launch(launch, &target) : CUDA_SUCCESS;

	if (unlikely(result || target))
		return result ?: repair_on_other_gpu(launch, target);
	result = queue(launch);
	return unlikely(result) ? repair_failure(launch, result) : CUDA_SUCCESS;
}
