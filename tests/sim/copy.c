/*
 * Copies. They block the host no more than CUDA's manual promises, so a synchronous copy between
 * devices, or the transfer behind one from pageable memory, may still be pending on return.
 */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

enum blocking {
	ASYNCHRONOUS,
	SYNCHRONOUS
};

/* One side of a copy. */
struct side {
	CUdeviceptr start;
	size_t pitch, slice, span;
	bool must_be_known;
};

static struct side side_at(const CUDA_MEMCPY3D *copy, CUmemorytype type, const void *host,
                           CUdeviceptr device, CUarray array, size_t pitch, size_t height,
                           const size_t origin[3])
{
	if (type == CU_MEMORYTYPE_ARRAY)
		device = array_address(array, &pitch, &height);
	struct side side = {.pitch = pitch, .slice = pitch * height};

	side.start = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
	side.start += origin[0] + origin[1] * side.pitch + origin[2] * side.slice;
	side.span =
		(copy->Depth - 1) * side.slice + (copy->Height - 1) * pitch + copy->WidthInBytes;
	side.must_be_known = type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_UNIFIED;
	return side;
}

static struct side source(const CUDA_MEMCPY3D *copy)
{
	return side_at(copy, copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray,
	               copy->srcPitch, copy->srcHeight,
	               (size_t[]){copy->srcXInBytes, copy->srcY, copy->srcZ});
}

static struct side target(const CUDA_MEMCPY3D *copy)
{
	return side_at(copy, copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray,
	               copy->dstPitch, copy->dstHeight,
	               (size_t[]){copy->dstXInBytes, copy->dstY, copy->dstZ});
}

static struct access side_access(const CUDA_MEMCPY3D *copy, struct side side, bool writes)
{
	if (copy->Depth > 1)
		return (struct access){side.start, side.span, 1, 0, writes};
	return (struct access){side.start, copy->WidthInBytes, copy->Height, side.pitch, writes};
}

static void perform(struct job *job)
{
	const CUDA_MEMCPY3D *copy = &job->task.copy;
	struct side from = source(copy), to = target(copy);

	job_touch(job, side_access(copy, from, false));
	job_touch(job, side_access(copy, to, true));
	for (size_t z = 0; job->running && z < copy->Depth; z++)
		for (size_t y = 0; y < copy->Height; y++)
			memmove((void *)(to.start + z * to.slice + y * to.pitch),
			        (void *)(from.start + z * from.slice + y * from.pitch),
			        copy->WidthInBytes);
}

static bool is_pageable(struct side side)
{
	return !memory_find(side.start, 1);
}

static bool is_on_host(struct side side)
{
	return is_pageable(side) || memory_is_pinned(memory_find(side.start, 1));
}

static bool blocks_host(struct side side)
{
	return memory_blocks_host(memory_find(side.start, 1));
}

static bool is_valid(struct side side)
{
	return memory_find(side.start, side.span) ||
	       (side.start && is_pageable(side) && !side.must_be_known);
}

CUresult copy_task(const CUDA_MEMCPY3D *copy, struct task *task)
{
	REQUIRE(is_valid(source(copy)) && is_valid(target(copy)), INVALID_VALUE);
	REQUIRE(!memory_is_read_only(target(copy).start, target(copy).span), INVALID_VALUE);
	*task = (struct task){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
	                      .name = "a copy",
	                      .perform = perform,
	                      .copy = *copy};
	return CUDA_SUCCESS;
}

/* The program may reuse pageable memory as soon as the call returns. */
static void stage(CUDA_MEMCPY3D *copy)
{
	struct side from = source(copy);

	copy->srcMemoryType = CU_MEMORYTYPE_HOST;
	copy->srcHost = keep_copy((void *)from.start, from.span);
	copy->srcXInBytes = copy->srcY = copy->srcZ = 0;
}

static CUresult submit(const CUDA_MEMCPY3D *copy, CUstream stream, enum blocking blocking)
{
	struct task task;

	TRY(stream_open(&stream));
	if (!copy->WidthInBytes || !copy->Height || !copy->Depth)
		return CUDA_SUCCESS;
	TRY(copy_task(copy, &task));
	if (stream->end.capture && blocking)
		return capture_fail(stream->end.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	if (stream->end.capture)
		return stream_submit(stream, task);

	struct side from = source(copy), to = target(copy);
	bool staged = is_pageable(from) && !is_on_host(to);
	if (staged && blocking)
		queue_wait(stream_next(stream));
	if (staged)
		stage(&task.copy);
	TRY(stream_submit(stream, task));
	bool blocks = (!staged && is_pageable(from)) || is_pageable(to);
	if (blocking)
		blocks = (!staged && blocks_host(from)) || blocks_host(to);
	if (blocks)
		queue_wait(stream->end.clock);
	return stream->context->real->fault;
}

static CUresult copy_bytes(CUmemorytype to_type, CUdeviceptr to, CUmemorytype from_type,
                           CUdeviceptr from, size_t size, CUstream stream, enum blocking blocking)
{
	const CUDA_MEMCPY3D copy = {.srcMemoryType = from_type,
	                            .srcHost = (void *)from,
	                            .srcDevice = from,
	                            .dstMemoryType = to_type,
	                            .dstHost = (void *)to,
	                            .dstDevice = to,
	                            .WidthInBytes = size,
	                            .Height = 1,
	                            .Depth = 1};

	return submit(&copy, stream, blocking);
}

static CUresult copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream, enum blocking blocking)
{
	const CUDA_MEMCPY3D copy = {.srcXInBytes = rows->srcXInBytes,
	                            .srcY = rows->srcY,
	                            .srcMemoryType = rows->srcMemoryType,
	                            .srcHost = rows->srcHost,
	                            .srcDevice = rows->srcDevice,
	                            .srcArray = rows->srcArray,
	                            .srcPitch = rows->srcPitch,
	                            .dstXInBytes = rows->dstXInBytes,
	                            .dstY = rows->dstY,
	                            .dstMemoryType = rows->dstMemoryType,
	                            .dstHost = rows->dstHost,
	                            .dstDevice = rows->dstDevice,
	                            .dstArray = rows->dstArray,
	                            .dstPitch = rows->dstPitch,
	                            .WidthInBytes = rows->WidthInBytes,
	                            .Height = rows->Height,
	                            .Depth = 1};

	return submit(&copy, stream, blocking);
}

/* The peer form has contexts where the plain one has reserved words. */
static CUresult copy_peer_slices(const CUDA_MEMCPY3D_PEER *peer, CUstream stream,
                                 enum blocking blocking)
{
	CUDA_MEMCPY3D copy;

	static_assert(sizeof(copy) == sizeof(*peer), "the two layouts agree");
	memcpy(&copy, peer, sizeof(copy));
	return submit(&copy, stream, blocking);
}

static CUresult copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                          CUcontext from_context, size_t size, CUstream stream,
                          enum blocking blocking)
{
	TRY(context_check(to_context));
	TRY(context_check(from_context));
	return copy_bytes(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_DEVICE, from, size, stream,
	                  blocking);
}

CUresult impl_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_bytes(CU_MEMORYTYPE_UNIFIED, to, CU_MEMORYTYPE_UNIFIED, from, size, nullptr,
	                  SYNCHRONOUS);
}

CUresult impl_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_bytes(CU_MEMORYTYPE_UNIFIED, to, CU_MEMORYTYPE_UNIFIED, from, size, stream,
	                  ASYNCHRONOUS);
}

CUresult impl_cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                                          CUmemcpyAttributes *, CUstream stream)
{
	return impl_cuMemcpyAsync(to, from, size, stream);
}

CUresult impl_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	return copy_bytes(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_HOST, (CUdeviceptr)from, size,
	                  nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	return copy_bytes(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_HOST, (CUdeviceptr)from, size,
	                  stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	return copy_bytes(CU_MEMORYTYPE_HOST, (CUdeviceptr)to, CU_MEMORYTYPE_DEVICE, from, size,
	                  nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_bytes(CU_MEMORYTYPE_HOST, (CUdeviceptr)to, CU_MEMORYTYPE_DEVICE, from, size,
	                  stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_bytes(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_DEVICE, from, size, nullptr,
	                  SYNCHRONOUS);
}

CUresult impl_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_bytes(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_DEVICE, from, size, stream,
	                  ASYNCHRONOUS);
}

CUresult impl_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size)
{
	return copy_peer(to, to_context, from, from_context, size, nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                CUcontext from_context, size_t size, CUstream stream)
{
	return copy_peer(to, to_context, from, from_context, size, stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
	return copy_rows(copy, nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
	return copy_rows(copy, stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
	return submit(copy, nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
	return submit(copy, stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *copy)
{
	return copy_peer_slices(copy, nullptr, SYNCHRONOUS);
}

CUresult impl_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
	return copy_peer_slices(copy, stream, ASYNCHRONOUS);
}

CUresult impl_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy)
{
	return impl_cuMemcpy2D_v2(copy);
}
