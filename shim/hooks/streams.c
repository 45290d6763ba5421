/* Stream functions that do more than queue work; those are generated. */
#include "shim/cap/pools.h"
#include "shim/contexts/context.h"
#include "shim/gate/gate.h"
#include "shim/hooks/hooks.h"
#include "shim/lanes/attributes.h"
#include "shim/lanes/callback.h"
#include "shim/lanes/capture.h"

CUresult hook_cuStreamCreate(CUstream *stream, unsigned flags)
{
	return driver.cuStreamCreate(stream, flags) ?: lane_create(*stream, flags);
}

CUresult hook_cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
	return driver.cuStreamCreateWithPriority(stream, flags, priority)
	               ?: lane_create(*stream, flags);
}

CUresult hook_cuStreamDestroy_v2(CUstream stream)
{
	lane_destroy(stream);
	return driver.cuStreamDestroy_v2(stream);
}

CUresult hook_cuStreamQuery(CUstream stream)
{
	return gate_after_wait(lane_query(stream));
}

/* Only the legacy stream's wait covers other streams. */
CUresult hook_cuStreamSynchronize(CUstream stream)
{
	struct lane_op op;

	return (lane_is_legacy(stream) ? lane_begin(&op, stream) : lane_peek(&op, stream))
	               ?: pools_settle(lane_end_and_wait(&op, CUDA_SUCCESS));
}

CUresult hook_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
	return capture_wait_event(stream, event, flags);
}

CUresult hook_cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *argument,
                                  unsigned flags)
{
	return callback_add(stream, nullptr, function, argument, flags);
}

CUresult hook_cuStreamAddCallback_ptsz(CUstream stream, CUstreamCallback function, void *argument,
                                       unsigned flags)
{
	return callback_add(stream, CU_STREAM_PER_THREAD, function, argument, flags);
}

CUresult hook_cuStreamBeginCapture(CUstream stream)
{
	return hook_cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult hook_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
	struct lane_op op;

	return capture_prepare(&op, stream)
	               ?: capture_confirm(&op, driver.cuStreamBeginCapture_v2(op.stream, mode));
}

CUresult hook_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                          const CUgraphEdgeData *edges, size_t count,
                                          CUstreamCaptureMode mode)
{
	struct lane_op op;

	return capture_prepare(&op, stream)
	               ?: capture_confirm(&op, driver.cuStreamBeginCaptureToGraph(op.stream, graph,
	                                                                          after, edges,
	                                                                          count, mode));
}

CUresult hook_cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode,
                                            CUgraph graph, CUgraphRecaptureCallback callback,
                                            void *data)
{
	struct lane_op op;

	return capture_prepare(&op, stream)
	               ?: capture_confirm(&op, driver.cuStreamBeginRecaptureToGraph(
						       op.stream, mode, graph, callback, data));
}

CUresult hook_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	return capture_end(stream, graph);
}

CUresult hook_cuStreamSetAttribute(CUstream stream, CUstreamAttrID id,
                                   const CUstreamAttrValue *value)
{
	return driver.cuStreamSetAttribute(stream, id, value) ?: attributes_changed(stream);
}

CUresult hook_cuStreamCopyAttributes(CUstream to, CUstream from)
{
	return driver.cuStreamCopyAttributes(to, from) ?: attributes_changed(to);
}

static CUresult show_context(CUstream stream, CUcontext *handle)
{
	struct context *context = context_of_stream(stream);

	if (handle && context_is_shown(context))
		*handle = context->handle;
	return CUDA_SUCCESS;
}

CUresult hook_cuStreamGetCtx(CUstream stream, CUcontext *handle)
{
	return driver.cuStreamGetCtx(stream, handle) ?: show_context(stream, handle);
}

CUresult hook_cuStreamGetCtx_v2(CUstream stream, CUcontext *handle, CUgreenCtx *green)
{
	return driver.cuStreamGetCtx_v2(stream, handle, green) ?: show_context(stream, handle);
}

/* Work under one id is taken to be in order, and the default streams of two contexts are not. */
CUresult hook_cuStreamGetId(CUstream stream, unsigned long long *id)
{
	struct context *merged = lane_is_legacy(stream) ? this_thread->merged : nullptr;

	if (!merged || !merged->alive)
		return driver.cuStreamGetId(stream, id);
	return green_enter(&merged->token)
	               ?: green_leave(&merged->token, driver.cuStreamGetId(stream, id));
}
