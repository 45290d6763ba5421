/* Every function that starts kernels. */
#include "shim/cap/ordered.h"
#include "shim/gate/gate.h"
#include "shim/graphs/graph.h"
#include "shim/hooks/hooks.h"
#include "shim/lanes/replay.h"
#include "shim/launch/wide.h"
#include "shim/partitions/green.h"

static inline CUresult submit(struct launch *launch)
{
	thread_count(&this_thread->seat->launches);
	return launch_submit(launch);
}

CUresult hook_cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                             CUstream stream, void **params, void **extra)
{
	return submit(&(struct launch){
		{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, nullptr, 0},
		kernel,
		params,
		extra,
		LAUNCH_PLAIN});
}

CUresult hook_cuLaunchCooperativeKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared, CUstream stream,
                                        void **params)
{
	return submit(&(struct launch){
		{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, nullptr, 0},
		kernel,
		params,
		nullptr,
		LAUNCH_COOPERATIVE});
}

CUresult hook_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **params,
                               void **extra)
{
	if (!config)
		return driver.cuLaunchKernelEx(config, kernel, params, extra);
	return submit(&(struct launch){*config, kernel, params, extra, LAUNCH_EXTENDED});
}

CUresult hook_cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction kernel, void **params,
                                    void **extra)
{
	if (!config || config->hStream)
		return hook_cuLaunchKernelEx(config, kernel, params, extra);

	CUlaunchConfig own = *config;

	own.hStream = CU_STREAM_PER_THREAD;
	return hook_cuLaunchKernelEx(&own, kernel, params, extra);
}

CUresult hook_cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
	struct lane_op op;
	CUresult result = ordered_admit_graph(graph, stream) ?: lane_begin(&op, stream);

	thread_count(&this_thread->seat->graph_launches);
	if (result)
		return result;
	op.is_graph = true;
	gate_admit(&op, nullptr);
	return lane_end(&op, RECORDED_BY(recorder_begin_graph(&op, graph), graph_launch(graph, &op))
	                             ?: replay_note(&op));
}

CUresult hook_cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream)
{
	struct lane_op op;

	thread_count(&this_thread->seat->launches);
	return gate_begin(&op, stream)
	               ?: lane_end(&op, RECORDED(&op, RING_CALL, "cuLaunchGrid", 0,
	                                         driver.cuLaunchGridAsync(kernel, width, height,
	                                                                  op.stream)));
}

CUresult hook_cuLaunchGrid(CUfunction kernel, int width, int height)
{
	return hook_cuLaunchGridAsync(kernel, width, height, nullptr);
}

CUresult hook_cuLaunch(CUfunction kernel)
{
	return hook_cuLaunchGridAsync(kernel, 1, 1, nullptr);
}

/* Takes one lane at a time; the last step makes the call. The driver wants the program's streams.
 */
/* NOLINTNEXTLINE(misc-no-recursion): one level per GPU. */
static CUresult launch_at_homes(CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags,
                                unsigned i)
{
	struct lane_op op;

	if (i == count)
		return driver.cuLaunchCooperativeKernelMultiDevice(list, count, flags);
	for (unsigned earlier = 0; earlier < i; earlier++)
		if (list[earlier].hStream == list[i].hStream)
			return CUDA_ERROR_INVALID_VALUE;

	CUresult result = lane_is_default(list[i].hStream) ? CUDA_ERROR_INVALID_VALUE
	                                                   : lane_begin_alone(&op, list[i].hStream);

	if (result)
		return result;

	unsigned sms = lane_partition(&op) ? lane_partition(&op)->sms : 0;

	result = op.lane ? lane_step_aside(&op, list[i].hStream) : CUDA_SUCCESS;
	result = lane_end(&op, result ?: launch_at_homes(list, count, flags, i + 1));
	if (!result && sms)
		wide_report(list[i].function, sms, 0);
	thread_count(&this_thread->seat->launches);
	return result;
}

CUresult hook_cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *list, unsigned count,
                                                   unsigned flags)
{
	return launch_at_homes(list, count, flags, list ? 0 : count);
}
