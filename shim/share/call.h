/*
 * One driver call that uses device memory. The loop's body notes what the call writes. It runs
 * again if shared pages had to be copied first, as anything may have happened meanwhile.
 *
 *     struct share_call call = SHARE_QUEUED(stream);
 *
 *     while (call_prepare(&call))
 *             call_note_set(&call, address, size);
 *     return call.result ?: call_end(&call, driver_real.cuFoo(...));
 */
#pragma once

#include "shim/lanes/capture.h"
#include "shim/share/arena.h"
#include "shim/share/pause.h"

struct share_call {
	/* Its work is queued by this call. If not, what it writes is written by a graph. */
	bool runs_now;
	bool has_entered;
	CUresult result;
	/* For the log. Null unless it is a launch. */
	CUfunction kernel;
	/* The source of a copy to the device, which may hold pointers. */
	CUdeviceptr source;
	size_t source_size;
};

#define SHARE_QUEUED(stream) ((struct share_call){.runs_now = !capture_is_on(stream)})
#define SHARE_IMMEDIATE ((struct share_call){.runs_now = true})
#define SHARE_UNQUEUED ((struct share_call){})

bool call_unshare(struct share_call *call);
void call_pin_escapes(const struct share_call *call);

static inline bool call_prepare(struct share_call *call)
{
	if (call->has_entered)
		return unlikely(arenas_have_doomed) && call->runs_now && call_unshare(call);
	pause_enter();
	call->has_entered = true;
	return true;
}

static inline CUresult call_end(const struct share_call *call, CUresult result)
{
	if (call->source_size && !result)
		call_pin_escapes(call);
	pause_leave();
	return result;
}

/* A size of 0 stands for the whole buffer, and a source of 0 for one that is not a plain range. */
void call_note_copy(struct share_call *call, CUdeviceptr target, CUdeviceptr source, size_t size);
void call_note_set(struct share_call *call, CUdeviceptr target, size_t size);

/* These take null. */
void call_note_copies(struct share_call *call, const CUdeviceptr *targets, const size_t *sizes,
                      size_t count);
void call_note_3d_copies(struct share_call *call, const CUDA_MEMCPY3D_BATCH_OP *list, size_t count);
void call_note_fabric_copies(struct share_call *call, const CUDA_FABRIC_COPY_BATCH_OP *list,
                             size_t count);
void call_note_decompressions(struct share_call *call, const CUmemDecompressParams *list,
                              size_t count);
void call_note_operations(struct share_call *call, const CUstreamBatchMemOpParams *list,
                          size_t count);
void call_note_node(struct share_call *call, const CUgraphNodeParams *params);

/*
 * Only a peer copy moves paged memory between GPUs that have no access to each other. True if the
 * copy must become one; owners[] then gets the target's and the source's.
 */
bool call_crosses_gpus(CUdeviceptr target, CUdeviceptr source, CUcontext owners[2]);
