/* Streams: their lives, their properties, and the order that the legacy stream imposes. */
#include "tests/sim/stream.h"

#include <sys/prctl.h>

CUstream stream_new_default(CUcontext context)
{
	CUstream stream = object_new(OBJECT_DEFAULT_STREAM, sizeof(*stream), context);

	stream->context = context;
	return stream;
}

static int clamp_priority(int priority)
{
	return priority > 0 ? 0 : priority < PRIORITY_GREATEST ? PRIORITY_GREATEST : priority;
}

CUresult stream_create(CUstream *stream, CUcontext context, unsigned flags, int priority)
{
	TRY(context_resolve(&context));
	REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
	*stream = object_recycle(SIM_STREAM, sizeof(**stream), context->real);
	(*stream)->context = context;
	(*stream)->flags = flags;
	(*stream)->priority = clamp_priority(priority);
	return CUDA_SUCCESS;
}

static CUstream per_thread_stream(CUcontext context)
{
	LIVE_FOREACH(CUstream, stream, OBJECT_DEFAULT_STREAM)
		if (stream->thread == thread.id && stream->context == context)
			return stream;
	CUstream stream = stream_new_default(context);
	stream->thread = thread.id;
	return stream;
}

CUresult stream_resolve(CUstream *stream)
{
	CUcontext context;

	if (!*stream)
		*stream = thread.per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
	if (*stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
		TRY(object_check(*stream, SIM_STREAM));
		return context_check((*stream)->context);
	}
	TRY(context_current(&context));
	REQUIRE(*stream == CU_STREAM_LEGACY || !context_is_green(context), INVALID_HANDLE);
	*stream = *stream == CU_STREAM_LEGACY ? context->legacy : per_thread_stream(context);
	return CUDA_SUCCESS;
}

CUresult stream_open(CUstream *handle)
{
	TRY(stream_resolve(handle));
	CUstream stream = *handle;
	struct capture *capture = stream->end.capture;

	REQUIRE(!capture || !capture->invalidated, STREAM_CAPTURE_INVALIDATED);
	if (stream_is_legacy(stream) && (capture = capture_on_blocking_stream(stream->context)))
		return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	return stream->context->real->fault;
}

/* A wait for the legacy stream covers blocking streams, but not the other way round. */
static const struct clock *stream_work(CUstream stream)
{
	return clock_join(stream->end.clock,
	                  stream_is_legacy(stream) ? stream->context->blocking_work : nullptr);
}

const struct clock *stream_next(CUstream stream)
{
	CUcontext context = stream->context;
	const struct clock *floor = clock_join(context->floor, context->real->floor);
	const struct clock *after = clock_join(stream_work(stream), floor);

	return stream_is_blocking(stream) ? clock_join(after, context->legacy->end.clock) : after;
}

void stream_advance(CUstream stream, const struct clock *clock, bool primary_sees)
{
	CUcontext context = stream->context;

	stream->end.clock = clock;
	context->work = clock_join(context->work, clock);
	if (primary_sees)
		context->real->work = clock_join(context->real->work, clock);
	if (stream_is_blocking(stream))
		context->blocking_work = clock_join(context->blocking_work, clock);
}

CUresult stream_submit(CUstream stream, struct task task)
{
	task.context = stream->context;
	if (stream->end.capture) {
		if (task.type == CU_GRAPH_NODE_TYPE_KERNEL && !task.kernel.priority)
			task.kernel.priority = stream->priority;
		CUgraphNode node = graph_add(stream->end.capture->graph, task, stream->end.nodes);

		stream->end.nodes = node_list_with((struct node_list){}, node);
	} else {
		stream_advance(stream, queue_submit(&task, stream_next(stream), stream, false),
		               true);
	}
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
	return stream_create(stream, nullptr, flags, priority);
}

CUresult impl_cuStreamCreate(CUstream *stream, unsigned flags)
{
	return stream_create(stream, nullptr, flags, 0);
}

CUresult impl_cuStreamDestroy_v2(CUstream stream)
{
	REQUIRE(stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD,
	        INVALID_HANDLE);
	TRY(stream_resolve(&stream));
	if (stream->end.capture && stream->end.capture->origin == stream) {
		stream->end.capture->invalidated = true;
		stream->end.capture->thread = thread.id;
		impl_cuStreamEndCapture(stream, nullptr);
	}
	return object_destroy(stream, SIM_STREAM);
}

static CUresult open_for_host_wait(CUstream *stream)
{
	TRY(stream_open(stream));
	if ((*stream)->end.capture)
		return capture_fail((*stream)->end.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return capture_refuse_unsafe();
}

CUresult impl_cuStreamSynchronize(CUstream stream)
{
	TRY(open_for_host_wait(&stream));
	CUcontext real = stream->context->real;
	queue_wait(stream_work(stream));
	return real->fault;
}

/* If its queries ran the work, they would hide missing waits. */
static bool is_cushions_prober(void)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	return !strcmp(name, "cushion-probe");
}

CUresult impl_cuStreamQuery(CUstream stream)
{
	TRY(open_for_host_wait(&stream));
	CUcontext real = stream->context->real;
	bool is_done = (is_cushions_prober() ? queue_peek : queue_poll)(stream_work(stream));
	return real->fault ?: is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult impl_cuStreamGetFlags(CUstream stream, unsigned *flags)
{
	TRY(stream_resolve(&stream));
	*flags = stream->flags;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetPriority(CUstream stream, int *priority)
{
	TRY(stream_resolve(&stream));
	*priority = stream->priority;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetId(CUstream stream, unsigned long long *id)
{
	TRY(stream_resolve(&stream));
	*id = stream->object.id;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetDevice(CUstream stream, CUdevice *gpu)
{
	TRY(stream_resolve(&stream));
	*gpu = stream->context->gpu;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetCtx(CUstream stream, CUcontext *context)
{
	TRY(stream_resolve(&stream));
	*context = stream->context;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
	TRY(stream_resolve(&stream));
	SET_IF_WANTED(context, stream->context->real);
	SET_IF_WANTED(green, green_handle(stream->context));
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green)
{
	return impl_cuStreamGetCtx_v2(stream, nullptr, green);
}

CUresult impl_cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value)
{
	TRY(stream_resolve(&stream));
	REQUIRE(value && id < STREAM_ATTRIBUTES, INVALID_VALUE);
	*value = stream->attributes[id];
	if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		value->priority = stream->priority;
	if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY && !value->syncPolicy)
		value->syncPolicy = CU_SYNC_POLICY_AUTO;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamSetAttribute(CUstream stream, CUstreamAttrID id,
                                   const CUstreamAttrValue *value)
{
	TRY(stream_resolve(&stream));
	REQUIRE(value && id < STREAM_ATTRIBUTES, INVALID_VALUE);
	stream->attributes[id] = *value;
	if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		stream->priority = clamp_priority(value->priority);
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamCopyAttributes(CUstream to, CUstream from)
{
	TRY(stream_resolve(&to));
	TRY(stream_resolve(&from));
	REQUIRE(to->context == from->context, INVALID_VALUE);
	memmove(to->attributes, from->attributes, sizeof(to->attributes));
	to->priority = from->priority;
	return CUDA_SUCCESS;
}
