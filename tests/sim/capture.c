/* Stream capture: its modes, its forks and joins, and everything that invalidates it. */
#include "tests/sim/stream.h"

#include <utlist.h>

static struct capture *captures;
static cuuint64_t last_id;

/* Calls `visit` on each stream that is capturing, until one returns true; returns that stream. */
static CUstream find_capturing(bool (*visit)(CUstream stream, void *data), void *data)
{
	static const int kinds[] = {SIM_STREAM, OBJECT_DEFAULT_STREAM};

	for (size_t i = 0; captures && i < sizeof(kinds) / sizeof(*kinds); i++)
		LIVE_FOREACH(CUstream, stream, kinds[i])
			if (stream->end.capture && visit(stream, data))
				return stream;
	return nullptr;
}

CUresult capture_fail(struct capture *capture, CUresult error)
{
	capture->invalidated = true;
	return error;
}

static bool blocks_context(CUstream stream, void *context)
{
	return stream->context == context && stream_is_blocking(stream);
}

struct capture *capture_on_blocking_stream(CUcontext context)
{
	CUstream stream = find_capturing(blocks_context, context);

	return stream ? stream->end.capture : nullptr;
}

static bool is_inside(CUstream stream, void *context)
{
	return stream->context == context;
}

CUresult capture_refuse_in(CUcontext context)
{
	CUstream stream = find_capturing(is_inside, context);

	return stream ? capture_fail(stream->end.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
	              : CUDA_SUCCESS;
}

static bool restricts_this_thread(const struct capture *capture)
{
	if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (capture->thread == thread.id)
		return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_refuse_unsafe(void)
{
	for (struct capture *capture = captures; capture; capture = capture->next)
		if (restricts_this_thread(capture))
			return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return CUDA_SUCCESS;
}

CUresult capture_wait(CUstream stream, CUevent event)
{
	struct capture *own = stream->end.capture, *other = event->position.capture;

	if (!other)
		return event->recorded_at ? capture_fail(own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
		                          : CUDA_SUCCESS;
	REQUIRE(!other->ended, INVALID_VALUE);
	if (stream_is_legacy(stream))
		return capture_fail(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	if (own && own != other)
		return capture_fail(own, capture_fail(other, CUDA_ERROR_STREAM_CAPTURE_MERGE));
	stream->end.capture = other;
	stream->end.nodes = node_list_union(stream->end.nodes, event->position.nodes);
	return CUDA_SUCCESS;
}

CUresult impl_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode previous = thread.capture_mode;

	REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
	thread.capture_mode = *mode;
	*mode = previous;
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                                          [[maybe_unused]] const CUgraphEdgeData *edges,
                                          size_t count, CUstreamCaptureMode mode)
{
	TRY(stream_resolve(&stream));
	REQUIRE(!stream_is_legacy(stream), STREAM_CAPTURE_UNSUPPORTED);
	REQUIRE(!stream->end.capture, ILLEGAL_STATE);
	REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
	if (!graph)
		TRY(impl_cuGraphCreate(&graph, 0));
	struct capture *capture = keep(sizeof(*capture));
	*capture = (struct capture){.id = ++last_id,
	                            .graph = graph,
	                            .origin = stream,
	                            .mode = mode,
	                            .thread = thread.id};
	LL_PREPEND(captures, capture);
	stream->end.capture = capture;
	stream->end.nodes = node_list_of(nodes, count);
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
	return impl_cuStreamBeginCaptureToGraph(stream, nullptr, nullptr, nullptr, 0, mode);
}

static bool is_unjoined(CUstream stream, void *data)
{
	const struct capture *capture = data;

	return stream->end.capture == capture &&
	       !node_list_follows(capture->origin->end.nodes, stream->end.nodes);
}

static bool leave(CUstream stream, void *capture)
{
	if (stream->end.capture == capture)
		stream->end = (struct position){.clock = stream->end.clock};
	return false;
}

CUresult impl_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	CUresult result = CUDA_SUCCESS;

	TRY(stream_resolve(&stream));
	struct capture *capture = stream->end.capture;
	REQUIRE(capture, ILLEGAL_STATE);
	if (capture->origin != stream)
		return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
	if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread.id)
		result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
	else if (capture->invalidated)
		result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	else if (find_capturing(is_unjoined, capture))
		result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
	find_capturing(leave, capture);
	LL_DELETE(captures, capture);
	capture->ended = true;
	if (result)
		impl_cuGraphDestroy(capture->graph);
	SET_IF_WANTED(graph, result ? nullptr : capture->graph);
	return result;
}

CUresult impl_cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                        cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                        size_t *count)
{
	TRY(stream_resolve(&stream));
	REQUIRE(status, INVALID_VALUE);
	REQUIRE(!stream_is_legacy(stream) || !capture_on_blocking_stream(stream->context),
	        STREAM_CAPTURE_IMPLICIT);
	const struct capture *capture = stream->end.capture;
	if (!capture || capture->invalidated) {
		*status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
		                  : CU_STREAM_CAPTURE_STATUS_NONE;
		return CUDA_SUCCESS;
	}
	*status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
	SET_IF_WANTED(id, capture->id);
	SET_IF_WANTED(graph, capture->graph);
	SET_IF_WANTED(nodes, stream->end.nodes.nodes);
	SET_IF_WANTED(count, stream->end.nodes.count);
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
                                        cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                        const CUgraphEdgeData **edges, size_t *count)
{
	size_t found = 0;

	TRY(impl_cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, &found));
	SET_IF_WANTED(edges, keep(found * sizeof(**edges)));
	SET_IF_WANTED(count, found);
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
	return impl_cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult impl_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
	return impl_cuStreamGetCaptureInfo(stream, status, nullptr);
}

CUresult impl_cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                                unsigned flags)
{
	TRY(stream_open(&stream));
	REQUIRE(stream->end.capture, ILLEGAL_STATE);
	if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
		stream->end.nodes.count = 0;
	stream->end.nodes = node_list_union(stream->end.nodes, node_list_of(nodes, count));
	return CUDA_SUCCESS;
}

CUresult impl_cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
                                                   [[maybe_unused]] const CUgraphEdgeData *edges,
                                                   size_t count, unsigned flags)
{
	return impl_cuStreamUpdateCaptureDependencies(stream, nodes, count, flags);
}
