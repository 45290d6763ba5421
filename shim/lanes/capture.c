#include "shim/lanes/capture.h"

#include "shim/contexts/context.h"
#include "shim/recorder/recorder.h"

atomic_int captures_open;

/* The real legacy stream is left to refuse the capture. */
CUresult capture_prepare(struct lane_op *op, CUstream stream)
{
	CUresult result = lane_is_legacy(stream) ? lane_peek(op, stream) : lane_begin(op, stream);

	captures_open += !result;
	recorder_expect_capture();
	return result;
}

/* What a stream captures on another context's SMs must last as long as the stream's own context. */
static CUresult end_entry(struct lane_op *op, CUresult result)
{
	if (op->lane && capture_is_on(op->stream) && op->lane->served != op->lane->owner &&
	    lane_partition(op))
		lane_partition(op)->has_graphs = true;
	return lane_end(op, result);
}

static void note_lead(const struct lane_op *op, bool leads)
{
	struct lane *lane = op->lane ?: lane_of(op->stream);

	if (lane)
		lane->leads_capture = leads;
}

void capture_forget_lane(struct lane *lane)
{
	captures_open -= atomic_exchange(&lane->leads_capture, false);
}

CUresult capture_confirm(struct lane_op *op, CUresult result)
{
	if (result)
		captures_open--;
	else
		note_lead(op, true);
	return end_entry(op, result);
}

CUresult capture_end(CUstream stream, CUgraph *graph)
{
	struct lane_op op;

	lane_peek(&op, stream);

	bool was_on = !lane_is_legacy(stream) && capture_is_on(op.stream);
	CUresult result = driver.cuStreamEndCapture(op.stream, graph);
	bool ended = was_on && !driver_is_capturing(op.stream);

	if (ended)
		note_lead(&op, false);
	captures_open -= ended;
	lane_end(&op, result);
	/* Its parent may have let go of it meanwhile, without waiting for its earlier work. */
	if (ended && op.lane && !op.lane->settled && !lane_begin(&op, stream))
		lane_end(&op, CUDA_SUCCESS);
	return result;
}

/* The legacy stream cannot join a capture, although the stream that backs it could. */
static CUresult check_wait(CUstream stream, CUevent event)
{
	if (likely(!captures_open) || !lane_is_legacy(stream))
		return CUDA_SUCCESS;

	struct context *context = context_current();

	if (!context || !context->translated)
		return CUDA_SUCCESS;

	/* Querying a captured event invalidates its capture, just as the real wait does. */
	struct driver_scope scope = driver_enter(nullptr);
	bool captured = driver.cuEventQuery(event) == CUDA_ERROR_CAPTURED_EVENT;

	driver_leave(scope);
	return captured ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

/* A wait that joins a capture is taken back. Asking about its marker would spoil the capture. */
static CUresult wait_recorded(const struct lane_op *op, CUevent event, unsigned flags)
{
	static struct subject function = {.function = "cuStreamWaitEvent"};
	struct track *track = recorder_begin_call(op, RING_WAIT, &function, (uintptr_t)event);
	CUresult result = driver.cuStreamWaitEvent(op->stream, event, flags);
	bool has_joined = !result && track && capture_is_on(op->stream);

	recorder_end(track, has_joined ? CUDA_ERROR_CAPTURED_EVENT : result);
	return result;
}

CUresult capture_wait_event(CUstream stream, CUevent event, unsigned flags)
{
	struct lane_op op;

	return check_wait(stream, event)
	               ?: lane_begin(&op, stream)
	               ?: end_entry(&op, wait_recorded(&op, event, flags));
}
