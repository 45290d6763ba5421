/* Stream capture on lanes. While nothing is being captured, asking about it costs one load. */
#pragma once

#include "shim/driver.h"
#include "shim/lanes/lane.h"

extern atomic_int captures_open;

static inline bool capture_is_on(CUstream real_stream)
{
	return unlikely(captures_open) && driver_is_capturing(real_stream);
}

/* Bracket a driver call that begins a capture on op->stream. */
CUresult capture_prepare(struct lane_op *op, CUstream stream);
CUresult capture_confirm(struct lane_op *op, CUresult result);

CUresult capture_end(CUstream stream, CUgraph *graph);

/* A capture also ends with the stream that began it. */
void capture_forget_lane(struct lane *lane);

/* cuStreamWaitEvent, which is also how a stream joins a capture. */
CUresult capture_wait_event(CUstream stream, CUevent event, unsigned flags);
