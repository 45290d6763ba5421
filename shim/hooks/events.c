/* Events belong to one real context, and can be recorded only on its streams. */
#include "shim/cap/pools.h"
#include "shim/contexts/owned.h"
#include "shim/contexts/stack.h"
#include "shim/gate/gate.h"
#include "shim/hooks/hooks.h"
#include "shim/lanes/detour.h"
#include "shim/launch/report.h"
#include "shim/recorder/recorder.h"

CUresult hook_cuEventCreate(CUevent *event, unsigned flags)
{
	return owned_add(OWNED_EVENT, event, driver.cuEventCreate(event, flags));
}

CUresult hook_cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
	return owned_add(OWNED_EVENT, event, driver.cuIpcOpenEventHandle(event, handle));
}

CUresult hook_cuEventDestroy_v2(CUevent event)
{
	owned_remove(OWNED_EVENT, (uintptr_t)event);
	return driver.cuEventDestroy_v2(event);
}

CUresult hook_cuEventSynchronize(CUevent event)
{
	return pools_settle(gate_after_wait(driver.cuEventSynchronize(event)));
}

static CUresult record(CUevent event, CUstream stream, unsigned flags)
{
	struct lane_op op;

	return lane_begin(&op, stream)
	               ?: lane_end(&op, RECORDED(&op, RING_RECORD, "cuEventRecord", event,
	                                         flags ? driver.cuEventRecordWithFlags(
								 event, op.stream, flags)
	                                               : driver.cuEventRecord(event, op.stream)));
}

static SLOW_PATH CUresult record_in_own_context(CUevent event, CUstream stream, unsigned flags)
{
	struct context *made = owned_by(OWNED_EVENT, (uintptr_t)event);
	struct context *used = context_of_stream(stream);
	struct detour detour;

	if (!made || !used || made->real == used->real)
		return CUDA_ERROR_INVALID_HANDLE;

	CUresult result = detour_begin(&detour, stream, made->real, DETOUR_ONE_STREAM)
	                          ?: detour_end(&detour, record(event, detour.stream, flags));

	if (!result && log_first("foreign_context", (uintptr_t)used->real)) {
		struct caller switcher = stack_switcher();

		report_launch(
			"foreign_context", (uintptr_t)used->real, nullptr,
			LOG_FIELDS(LOG_TEXT("call", "cuEventRecord"),
		                   LOG_TEXT("switched_by", switcher.library)),
			"under a context that %s made current, but the event was made in another; recorded it there. Create events in the context of their stream",
			switcher.library);
	}
	return result;
}

CUresult hook_cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
	CUresult result = record(event, stream, flags);

	return result == CUDA_ERROR_INVALID_HANDLE ? record_in_own_context(event, stream, flags)
	                                           : result;
}

CUresult hook_cuEventRecord(CUevent event, CUstream stream)
{
	return hook_cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}
