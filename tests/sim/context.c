/* The lives of real contexts, primary or created, and each thread's stack of contexts. */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

#define PRIMARY_FLAGS (CU_CTX_MAP_HOST | CU_CTX_LMEM_RESIZE_TO_MAX)

static CUcontext primaries[GPUS_MAX];

void context_start(CUcontext context, CUdevice gpu)
{
	*context = (struct CUctx_st){
		.object = context->object,
		.flags = context->flags,
		.retains = context->retains,
		.real = context,
		.gpu = gpu,
		.sms = sms_first(GPU_SMS),
		.largest_cluster = CLUSTER_MAX,
		.limits = {[CU_LIMIT_STACK_SIZE] = 1024},
	};
	context->object.state = ALIVE;
	context->legacy = stream_new_default(context);
}

void context_end(CUcontext context)
{
	context_wait(context);
	memory_release_owned(context);
	objects_orphan(context);
	context->object.state = DESTROYED;
}

CUresult context_check(CUcontext context)
{
	REQUIRE(context, INVALID_CONTEXT);
	int kind = context->object.kind;
	REQUIRE(kind == SIM_CONTEXT || kind == SIM_GREEN_CONTEXT || kind == OBJECT_PRIMARY,
	        INVALID_CONTEXT);
	REQUIRE(context->object.state == ALIVE, CONTEXT_IS_DESTROYED);
	return CUDA_SUCCESS;
}

CUresult context_resolve(CUcontext *context)
{
	if (!*context)
		*context = thread.current;
	TRY(context_check(*context));
	return (*context)->real->fault;
}

CUresult context_current(CUcontext *context)
{
	*context = nullptr;
	return context_resolve(context);
}

CUresult context_current_real(CUcontext *context)
{
	TRY(context_current(context));
	*context = (*context)->real;
	return CUDA_SUCCESS;
}

/* The real driver does not refuse a second thread, but cuda.h forbids it, so it is a race here. */
void context_make_current(CUcontext context)
{
	if (thread.current && thread.current->holder == thread.id)
		thread.current->holder = 0;
	if (context && context_is_green(context)) {
		if (context->holder)
			core_race("a green context is current on two threads");
		context->holder = thread.id;
	}
	thread.current = context;
}

CUresult context_push(CUcontext context)
{
	if (thread.current) {
		if (thread.depth == CONTEXT_STACK_MAX)
			core_die("more than %d contexts were pushed", CONTEXT_STACK_MAX);
		thread.below[thread.depth++] = thread.current;
	}
	context_make_current(context);
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxPushCurrent_v2(CUcontext context)
{
	REQUIRE(context, INVALID_VALUE);
	if (context->object.kind != OBJECT_PRIMARY)
		TRY(context_check(context));
	return context_push(context);
}

CUresult impl_cuCtxPopCurrent_v2(CUcontext *context)
{
	REQUIRE(thread.current, INVALID_CONTEXT);
	SET_IF_WANTED(context, thread.current);
	context_make_current(thread.depth ? thread.below[--thread.depth] : nullptr);
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxSetCurrent(CUcontext context)
{
	if (!context)
		return thread.current ? impl_cuCtxPopCurrent_v2(nullptr) : CUDA_SUCCESS;
	if (context->object.kind != OBJECT_PRIMARY)
		TRY(context_check(context));
	context_make_current(context);
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count,
                             unsigned flags, CUdevice gpu)
{
	unsigned sms = GPU_SMS;

	TRY(device_check(gpu));
	REQUIRE(context && !(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
	if (affinity && count > 0) {
		REQUIRE(settings.mps && affinity->type == CU_EXEC_AFFINITY_TYPE_SM_COUNT,
		        UNSUPPORTED_EXEC_AFFINITY);
		sms = affinity->param.smCount.val;
		REQUIRE(sms && sms <= GPU_SMS, INVALID_VALUE);
	}
	*context = object_new(SIM_CONTEXT, sizeof(**context), nullptr);
	context_start(*context, gpu);
	(*context)->flags = flags;
	(*context)->sms = sms_first(sms + sms % 2);
	return context_push(*context);
}

CUresult impl_cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice gpu)
{
	return impl_cuCtxCreate_v3(context, nullptr, 0, flags, gpu);
}

CUresult impl_cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned flags,
                             CUdevice gpu)
{
	if (!params)
		return impl_cuCtxCreate_v2(context, flags, gpu);
	REQUIRE(!params->cigParams, NOT_SUPPORTED);
	return impl_cuCtxCreate_v3(context, params->execAffinityParams,
	                           params->numExecAffinityParams, flags, gpu);
}

CUresult impl_cuCtxDestroy_v2(CUcontext context)
{
	REQUIRE(context, INVALID_VALUE);
	TRY(context_check(context));
	REQUIRE(context->object.kind == SIM_CONTEXT, INVALID_CONTEXT);
	context_end(context);
	return thread.current == context ? impl_cuCtxPopCurrent_v2(nullptr) : CUDA_SUCCESS;
}

/* A primary context keeps its handle while it is inactive. */
static CUresult primary_of(CUdevice gpu, CUcontext *primary)
{
	TRY(device_check(gpu));
	if (!primaries[gpu]) {
		primaries[gpu] = object_new(OBJECT_PRIMARY, sizeof(*primaries[gpu]), nullptr);
		primaries[gpu]->object.state = DESTROYED;
	}
	*primary = primaries[gpu];
	return CUDA_SUCCESS;
}

CUresult impl_cuDevicePrimaryCtxRetain(CUcontext *primary, CUdevice gpu)
{
	REQUIRE(primary, INVALID_VALUE);
	TRY(primary_of(gpu, primary));
	if ((*primary)->object.state != ALIVE)
		context_start(*primary, gpu);
	(*primary)->flags |= PRIMARY_FLAGS;
	(*primary)->retains++;
	return CUDA_SUCCESS;
}

CUresult impl_cuDevicePrimaryCtxRelease_v2(CUdevice gpu)
{
	CUcontext primary;

	TRY(primary_of(gpu, &primary));
	REQUIRE(primary->retains, INVALID_CONTEXT);
	if (!--primary->retains && primary->object.state == ALIVE)
		context_end(primary);
	return CUDA_SUCCESS;
}

CUresult impl_cuDevicePrimaryCtxReset_v2(CUdevice gpu)
{
	CUcontext primary;

	TRY(primary_of(gpu, &primary));
	LIVE_FOREACH(CUcontext, green, SIM_GREEN_CONTEXT)
		REQUIRE(green->real != primary, NOT_PERMITTED);
	if (primary->object.state == ALIVE)
		context_end(primary);
	return CUDA_SUCCESS;
}

CUresult impl_cuDevicePrimaryCtxRelease(CUdevice gpu)
{
	return impl_cuDevicePrimaryCtxRelease_v2(gpu);
}

CUresult impl_cuDevicePrimaryCtxReset(CUdevice gpu)
{
	return impl_cuDevicePrimaryCtxReset_v2(gpu);
}

CUresult impl_cuDevicePrimaryCtxSetFlags_v2(CUdevice gpu, unsigned flags)
{
	CUcontext primary;

	TRY(primary_of(gpu, &primary));
	REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
	primary->flags = flags | PRIMARY_FLAGS;
	return CUDA_SUCCESS;
}

CUresult impl_cuDevicePrimaryCtxGetState(CUdevice gpu, unsigned *flags, int *active)
{
	CUcontext primary;

	TRY(primary_of(gpu, &primary));
	REQUIRE(flags && active, INVALID_VALUE);
	*flags = primary->flags;
	*active = primary->object.state == ALIVE;
	return CUDA_SUCCESS;
}
