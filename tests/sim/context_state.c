/* A context's properties, its peers, and waits for all of its work. */
#include "tests/sim/stream.h"

#define API_VERSION 3020

CUresult context_wait(CUcontext context)
{
	queue_wait(context->work);
	return context->real->fault;
}

CUresult impl_cuCtxSynchronize_v2(CUcontext context)
{
	TRY(context_resolve(&context));
	TRY(capture_refuse_in(context));
	return context_wait(context);
}

CUresult impl_cuCtxSynchronize(void)
{
	return impl_cuCtxSynchronize_v2(nullptr);
}

CUresult impl_cuCtxGetDevice_v2(CUdevice *gpu, CUcontext context)
{
	context = context ? context : thread.current;
	TRY(context_check(context));
	REQUIRE(gpu, INVALID_VALUE);
	*gpu = context->gpu;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetDevice(CUdevice *gpu)
{
	return impl_cuCtxGetDevice_v2(gpu, nullptr);
}

CUresult impl_cuCtxGetId(CUcontext context, unsigned long long *id)
{
	TRY(context_resolve(&context));
	*id = context->object.id;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
	TRY(context_resolve(&context));
	*version = API_VERSION;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetFlags(unsigned *flags)
{
	TRY(context_check(thread.current));
	*flags = thread.current->real->flags;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxSetFlags(unsigned flags)
{
	TRY(context_check(thread.current));
	REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
	thread.current->real->flags = flags;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetLimit(size_t *value, CUlimit limit)
{
	TRY(context_check(thread.current));
	REQUIRE(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
	*value = thread.current->real->limits[limit];
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxSetLimit(CUlimit limit, size_t value)
{
	TRY(context_check(thread.current));
	REQUIRE(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
	thread.current->real->limits[limit] = value;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetCacheConfig(CUfunc_cache *config)
{
	TRY(context_check(thread.current));
	*config = thread.current->real->cache_config;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxSetCacheConfig(CUfunc_cache config)
{
	TRY(context_check(thread.current));
	thread.current->real->cache_config = config;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	TRY(context_check(thread.current));
	SET_IF_WANTED(least, 0);
	SET_IF_WANTED(greatest, PRIORITY_GREATEST);
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetExecAffinity(CUexecAffinityParam *affinity, CUexecAffinityType type)
{
	TRY(context_check(thread.current));
	REQUIRE(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, UNSUPPORTED_EXEC_AFFINITY);
	affinity->type = type;
	affinity->param.smCount.val = sms_count(&thread.current->real->sms);
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
	CUcontext context;

	TRY(context_current_real(&context));
	TRY(context_check(peer));
	REQUIRE(!flags, INVALID_VALUE);
	REQUIRE(settings.peer && peer->gpu != context->gpu, PEER_ACCESS_UNSUPPORTED);
	REQUIRE(context->peers[peer->gpu] != peer->real, PEER_ACCESS_ALREADY_ENABLED);
	context->peers[peer->gpu] = peer->real;
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxDisablePeerAccess(CUcontext peer)
{
	CUcontext context;

	TRY(context_current_real(&context));
	TRY(context_check(peer));
	REQUIRE(context->peers[peer->gpu] == peer->real, PEER_ACCESS_NOT_ENABLED);
	context_wait(context);
	context->peers[peer->gpu] = nullptr;
	return CUDA_SUCCESS;
}
