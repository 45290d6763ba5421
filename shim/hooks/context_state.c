/* Waiting for a context, and the state in which a merged one differs from the primary one. */
#include "shim/cap/pools.h"
#include "shim/contexts/wait.h"
#include "shim/device.h"
#include "shim/gate/gate.h"
#include "shim/hooks/hooks.h"

CUresult hook_cuCtxSynchronize(void)
{
	struct context *context = lanes_epoch ? context_current() : nullptr;

	return pools_settle(context ? gate_after_wait(wait_for_context(context))
	                            : driver.cuCtxSynchronize());
}

CUresult hook_cuCtxSynchronize_v2(CUcontext handle)
{
	struct context *context = lanes_epoch ? context_or_current(handle) : nullptr;

	return pools_settle(context ? gate_after_wait(wait_for_context(context))
	                            : driver.cuCtxSynchronize_v2(handle));
}

CUresult hook_cuCtxRecordEvent(CUcontext handle, CUevent event)
{
	struct context *context = context_or_current(handle);

	return context ? wait_record_context(context, event)
	               : driver.cuCtxRecordEvent(handle, event);
}

/* A context's streams may run on any of the partitions, so all of them wait. */
CUresult hook_cuCtxWaitEvent(CUcontext handle, CUevent event)
{
	return driver.cuCtxWaitEvent(context_real(handle), event);
}

CUresult hook_cuCtxSetLimit(CUlimit limit, size_t value)
{
	wait_for_current_replays();
	return driver.cuCtxSetLimit(limit, value);
}

CUresult hook_cuCtxGetFlags(unsigned *flags)
{
	if (!flags || !this_thread->merged)
		return driver.cuCtxGetFlags(flags);
	*flags = this_thread->merged->flags;
	return CUDA_SUCCESS;
}

CUresult hook_cuCtxSetFlags(unsigned flags)
{
	if (!this_thread->merged || flags & ~CU_CTX_FLAGS_MASK)
		return driver.cuCtxSetFlags(flags);
	this_thread->merged->flags = flags;
	return CUDA_SUCCESS;
}

CUresult hook_cuCtxGetId(CUcontext handle, unsigned long long *id)
{
	return driver.cuCtxGetId(!handle && context_is_shown(this_thread->merged)
	                                 ? this_thread->merged->handle
	                                 : handle,
	                         id);
}

CUresult hook_cuCtxGetExecAffinity(CUexecAffinityParam *affinity, CUexecAffinityType type)
{
	struct context *context = context_current();
	struct green *green = context ? context->green : nullptr;
	CUresult result = driver.cuCtxGetExecAffinity(affinity, type);

	if (!result && green)
		affinity->param.smCount.val = green->sms;
	return result;
}

static bool involves_merged(CUcontext peer)
{
	return this_thread->merged || context_is_merged(context_of(peer));
}

/* Merged contexts share the primary one's access: another may have enabled it, and may need it. */
CUresult hook_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
	CUresult result = driver.cuCtxEnablePeerAccess(context_real(peer), flags);

	return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED && involves_merged(peer)
	               ? CUDA_SUCCESS
	               : result;
}

CUresult hook_cuCtxDisablePeerAccess(CUcontext peer)
{
	return involves_merged(peer) ? CUDA_SUCCESS : driver.cuCtxDisablePeerAccess(peer);
}
