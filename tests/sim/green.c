/* SM resources, their splits, and green contexts. */
#include "tests/sim/stream.h"

/* An H100's SMs are spread unevenly over its clusters, so 132 of them give only 15 groups of 8. */
#define COSCHEDULED_GROUPS_MAX 15
#define FINE_STEP 2

/* What the driver keeps in a resource's private bytes. */
struct CUdevResourceDesc_st {
	struct sim_sms sms;
	CUdevice gpu;
	unsigned largest_cluster;
	/* The split that it came from, or 0. */
	unsigned split;
};

/* The two handles differ, so that passing one as the other fails. */
struct CUgreenCtx_st {
	struct object not_a_context;
	CUcontext context;
};

struct green {
	struct CUctx_st context;
	struct CUgreenCtx_st handle;
};

static unsigned splits;

struct sim_sms sms_first(unsigned count)
{
	struct sim_sms sms = {};

	for (unsigned id = 0; id < count; id++)
		sms_add(&sms, id);
	return sms;
}

unsigned sms_count(const struct sim_sms *sms)
{
	return sms_for_clusters(sms, 1);
}

/* Measured on an H200: the SMs that are in no group host only pairs. */
unsigned sms_for_clusters(const struct sim_sms *sms, unsigned blocks)
{
	unsigned end = blocks > FINE_STEP ? COSCHEDULED_GROUPS_MAX * CLUSTER_PORTABLE : GPU_SMS;
	unsigned count = 0;

	for (unsigned id = 0; id < end; id++)
		count += sms_has(sms, id);
	return count;
}

/* Moves the first `count` SMs of `from` to `to`. */
static void sms_move(struct sim_sms *to, struct sim_sms *from, unsigned count)
{
	for (unsigned id = 0; id < GPU_SMS && count; id++) {
		if (sms_has(from, id)) {
			from->bits[id / 64] &= ~(UINT64_C(1) << (id % 64));
			sms_add(to, id);
			count--;
		}
	}
}

static CUdevResource pack(struct CUdevResourceDesc_st inside)
{
	CUdevResource resource = {.sm = {.smCount = sms_count(&inside.sms),
	                                 .minSmPartitionSize = CLUSTER_PORTABLE,
	                                 .smCoscheduledAlignment = CLUSTER_PORTABLE}};

	if (!resource.sm.smCount)
		return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_INVALID};
	resource.type = CU_DEV_RESOURCE_TYPE_SM;
	memcpy(resource._internal_padding, &inside, sizeof(inside));
	return resource;
}

static CUresult unpack(const CUdevResource *resource, struct CUdevResourceDesc_st *inside)
{
	REQUIRE(resource, INVALID_VALUE);
	REQUIRE(resource->type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
	memcpy(inside, resource->_internal_padding, sizeof(*inside));
	return CUDA_SUCCESS;
}

CUresult impl_cuDeviceGetDevResource(CUdevice gpu, CUdevResource *resource, CUdevResourceType type)
{
	TRY(device_check(gpu));
	REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
	*resource = pack((struct CUdevResourceDesc_st){sms_first(GPU_SMS), gpu, CLUSTER_MAX, 0});
	return CUDA_SUCCESS;
}

CUresult impl_cuCtxGetDevResource(CUcontext context, CUdevResource *resource,
                                  CUdevResourceType type)
{
	TRY(context_check(context));
	REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
	*resource = pack((struct CUdevResourceDesc_st){context->sms, context->gpu,
	                                               context->largest_cluster, 0});
	return CUDA_SUCCESS;
}

CUresult impl_cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource *resource,
                                       CUdevResourceType type)
{
	return impl_cuCtxGetDevResource(green_context(green), resource, type);
}

CUresult impl_cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *count,
                                          const CUdevResource *input, CUdevResource *remaining,
                                          unsigned flags, unsigned least)
{
	bool fine = flags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
	unsigned step = fine ? FINE_STEP : CLUSTER_PORTABLE;
	unsigned size = least ? (least + step - 1) / step * step : step;
	struct CUdevResourceDesc_st rest;

	TRY(unpack(input, &rest));
	REQUIRE(count && (!groups || *count), INVALID_VALUE);
	REQUIRE(!rest.split && least <= input->sm.smCount, INVALID_RESOURCE_CONFIGURATION);
	if (size > input->sm.smCount)
		size = input->sm.smCount;
	unsigned possible = input->sm.smCount / size;
	if (!fine && possible > COSCHEDULED_GROUPS_MAX)
		possible = COSCHEDULED_GROUPS_MAX;
	if (!groups || *count > possible)
		*count = possible;
	if (!groups)
		return CUDA_SUCCESS;

	rest.split = ++splits;
	rest.largest_cluster = step;
	for (unsigned i = 0; i < *count; i++) {
		struct CUdevResourceDesc_st group = {{}, rest.gpu, step, rest.split};

		sms_move(&group.sms, &rest.sms, size);
		groups[i] = pack(group);
	}
	SET_IF_WANTED(remaining, pack(rest));
	return CUDA_SUCCESS;
}

CUresult impl_cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources,
                                        unsigned count)
{
	struct CUdevResourceDesc_st whole, part;

	REQUIRE(description && count, INVALID_VALUE);
	TRY(unpack(resources, &whole));
	for (unsigned i = 1; i < count; i++) {
		TRY(unpack(&resources[i], &part));
		REQUIRE(part.split && part.split == whole.split, INVALID_RESOURCE_CONFIGURATION);
		sms_move(&whole.sms, &part.sms, GPU_SMS);
	}
	*description = keep_copy(&whole, sizeof(whole));
	return CUDA_SUCCESS;
}

CUcontext green_context(CUgreenCtx green)
{
	return green && green->not_a_context.kind == OBJECT_KINDS ? green->context : nullptr;
}

CUgreenCtx green_handle(CUcontext context)
{
	return context_is_green(context) ? &((struct green *)context)->handle : nullptr;
}

CUresult impl_cuGreenCtxCreate(CUgreenCtx *handle, CUdevResourceDesc description, CUdevice gpu,
                               unsigned flags)
{
	CUcontext primary;

	REQUIRE(handle && description && flags == CU_GREEN_CTX_DEFAULT_STREAM, INVALID_VALUE);
	REQUIRE(description->gpu == gpu, INVALID_RESOURCE_CONFIGURATION);
	TRY(impl_cuDevicePrimaryCtxRetain(&primary, gpu));
	context_wait(primary);
	struct green *green = object_new(SIM_GREEN_CONTEXT, sizeof(*green), primary);
	context_start(&green->context, gpu);
	green->context.real = primary;
	green->context.sms = description->sms;
	green->context.largest_cluster = description->largest_cluster;
	green->handle = (struct CUgreenCtx_st){{.kind = OBJECT_KINDS}, &green->context};
	*handle = &green->handle;
	return CUDA_SUCCESS;
}

/* Nothing says that this waits for the context's work, so it does not. */
CUresult impl_cuGreenCtxDestroy(CUgreenCtx green)
{
	CUcontext context = green_context(green);

	TRY(context_check(context));
	context->object.state = DESTROYED;
	return impl_cuDevicePrimaryCtxRelease_v2(context->gpu);
}

CUresult impl_cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
	TRY(context_check(green_context(green)));
	*context = green_context(green);
	return CUDA_SUCCESS;
}

CUresult impl_cuGreenCtxGetId(CUgreenCtx green, unsigned long long *id)
{
	return impl_cuCtxGetId(green_context(green), id);
}

CUresult impl_cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags,
                                     int priority)
{
	TRY(context_check(green_context(green)));
	REQUIRE(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
	return stream_create(stream, green_context(green), flags, priority);
}

CUresult impl_cuGreenCtxRecordEvent(CUgreenCtx green, CUevent event)
{
	TRY(context_check(green_context(green)));
	return impl_cuCtxRecordEvent(green_context(green), event);
}

CUresult impl_cuGreenCtxWaitEvent(CUgreenCtx green, CUevent event)
{
	TRY(context_check(green_context(green)));
	return impl_cuCtxWaitEvent(green_context(green), event);
}
