#include "shim/share/call.h"

#include "shim/lanes/copy.h"
#include "shim/share/buffers.h"
#include "shim/share/kernels.h"
#include "shim/share/unshare.h"

#include <string.h>
#include <sys/param.h>

/* How much of a copy from the host is searched for pointers. */
#define ESCAPE_BYTES_MAX 32768

SLOW_PATH bool call_unshare(struct share_call *call)
{
	pause_leave();
	call->result = unshare_doomed(call->kernel);
	if (!call->result)
		pause_enter();
	return !call->result;
}

static void note_write(struct share_call *call, CUdeviceptr target, size_t size, bool loads)
{
	struct arena *arena = arena_lock_at(target);

	if (!arena)
		return;

	struct buffer *buffer = buffers_find(arena, target);

	if (buffer && loads && (buffer->origin == BUFFER_EMPTY || !size || size > buffer->size / 2))
		buffer->origin = BUFFER_LOADED;
	if (size)
		buffers_touch(arena, target, size, !call->runs_now);
	else
		buffers_touch_at(arena, target, !call->runs_now);
	arena_unlock(arena);
}

void call_note_set(struct share_call *call, CUdeviceptr target, size_t size)
{
	note_write(call, target, size, false);
}

void call_note_copy(struct share_call *call, CUdeviceptr target, CUdeviceptr source, size_t size)
{
	note_write(call, target, size, true);
	call->source = source;
	call->source_size = source && !arena_near(source) ? MIN(size, ESCAPE_BYTES_MAX) : 0;
}

static bool is_host_memory(CUdeviceptr address)
{
	CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
	unsigned type = 0;

	return !driver_real.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, address) &&
	       (!type || type == CU_MEMORYTYPE_HOST);
}

/* A kernel can write through a pointer in device memory, and no launch would show it. */
void call_pin_escapes(const struct share_call *call)
{
	if (!is_host_memory(call->source))
		return;
	for (size_t at = 0; at + sizeof(CUdeviceptr) <= call->source_size;
	     at += sizeof(CUdeviceptr)) {
		CUdeviceptr word;

		memcpy(&word, (const char *)call->source + at, sizeof(word));
		if (unlikely(arena_near(word)))
			call_note_set(&SHARE_UNQUEUED, word, 0);
	}
}

void call_note_copies(struct share_call *call, const CUdeviceptr *targets, const size_t *sizes,
                      size_t count)
{
	for (size_t i = 0; targets && sizes && i < count; i++)
		call_note_copy(call, targets[i], 0, sizes[i]);
}

void call_note_3d_copies(struct share_call *call, const CUDA_MEMCPY3D_BATCH_OP *list, size_t count)
{
	for (size_t i = 0; list && i < count; i++)
		if (list[i].dst.type == CU_MEMCPY_OPERAND_TYPE_POINTER)
			call_note_copy(call, list[i].dst.op.ptr.ptr, 0, 0);
}

void call_note_fabric_copies(struct share_call *call, const CUDA_FABRIC_COPY_BATCH_OP *list,
                             size_t count)
{
	for (size_t i = 0; list && i < count; i++)
		if (list[i].dst.type == CU_FABRIC_COPY_OPERAND_TYPE_POINTER)
			call_note_copy(call, list[i].dst.op.ptr.ptr, 0, list[i].size);
}

void call_note_decompressions(struct share_call *call, const CUmemDecompressParams *list,
                              size_t count)
{
	for (size_t i = 0; list && i < count; i++) {
		call_note_copy(call, (CUdeviceptr)list[i].dst, 0, 0);
		call_note_set(call, (CUdeviceptr)list[i].dstActBytes, 0);
	}
}

void call_note_operations(struct share_call *call, const CUstreamBatchMemOpParams *list,
                          size_t count)
{
	for (size_t i = 0; list && i < count; i++)
		if (list[i].operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
		    list[i].operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
			call_note_set(call, list[i].writeValue.address, 0);
		else if (list[i].operation == CU_STREAM_MEM_OP_ATOMIC_REDUCTION)
			call_note_set(call, list[i].atomicReduction.address, 0);
}

void call_note_node(struct share_call *call, const CUgraphNodeParams *params)
{
	switch (params ? params->type : CU_GRAPH_NODE_TYPE_EMPTY) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		kernels_note_node(params->kernel.func ?: (CUfunction)params->kernel.kern,
		                  params->kernel.kernelParams, params->kernel.extra);
		break;
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		call_note_copy(call, COPY_SIDE(&params->memcpy.copyParams, dst), 0, 0);
		break;
	case CU_GRAPH_NODE_TYPE_MEMCPY_BATCH:
		call_note_copies(call, params->memcpyBatch.dsts, params->memcpyBatch.sizes,
		                 params->memcpyBatch.count);
		break;
	case CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH:
		call_note_fabric_copies(call, params->fabricCpyBatch.opList,
		                        params->fabricCpyBatch.numOps);
		break;
	case CU_GRAPH_NODE_TYPE_MEMSET:
		call_note_set(call, params->memset.dst, 0);
		break;
	case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
		call_note_operations(call, params->memOp.paramArray, params->memOp.count);
		break;
	default:
		break;
	}
}

/* Null unless it is device memory that belongs to a context. Sets *is_paged if it is ours. */
static CUcontext owner_of(CUdeviceptr address, bool *is_paged)
{
	struct arena_shape shape;
	CUcontext context = nullptr;

	if (arena_shape_at(address, &shape) && shape.token) {
		*is_paged = true;
		return shape.context;
	}
	if (!is_host_memory(address))
		driver_real.cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, address);
	return context;
}

bool call_crosses_gpus(CUdeviceptr target, CUdeviceptr source, CUcontext owners[2])
{
	bool is_paged = false;
	CUcontext current;

	if (device_count < 2 || driver.cuCtxGetCurrent(&current))
		return false;
	owners[0] = owner_of(target, &is_paged);
	owners[1] = owner_of(source, &is_paged);
	return is_paged && owners[0] && owners[1] && (owners[0] != current || owners[1] != current);
}
