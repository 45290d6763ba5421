/* GPUs and contexts. A green context is a context whose `real` is the primary one. */
#pragma once

#include "tests/sim/clock.h"

#define BLOCK_THREADS_MAX 1024
#define BLOCK_SHARED_DEFAULT (48 << 10)
#define BLOCK_SHARED_MAX (227 << 10)
#define SM_SHARED (228 << 10)
#define SM_THREADS 2048
#define SM_BLOCKS 32
#define CLUSTER_PORTABLE 8
#define CLUSTER_MAX 16
#define PRIORITY_GREATEST (-5)

struct CUctx_st {
	struct object object;
	CUcontext real;
	CUdevice gpu;
	unsigned flags;
	struct sim_sms sms;
	unsigned largest_cluster;
	size_t limits[CU_LIMIT_MAX];
	CUfunc_cache cache_config;
	CUcontext peers[GPUS_MAX];
	/* Sticky, as after an illegal address. */
	CUresult fault;
	unsigned retains;
	/* The id of the thread that a green context is current on. */
	unsigned holder;
	CUstream legacy;
	/* What a wait for the context covers. */
	const struct clock *work;
	/* What the legacy stream waits for. */
	const struct clock *blocking_work;
	/* What all later work waits for, after cuCtxWaitEvent. */
	const struct clock *floor;
};

CUresult device_check(CUdevice gpu);

static inline bool context_is_green(CUcontext context)
{
	return context->real != context;
}

/* Makes `context` a fresh one over the whole GPU. */
void context_start(CUcontext context, CUdevice gpu);
/* Waits for a real context's work, and frees what was made in it. */
void context_end(CUcontext context);
CUresult context_check(CUcontext context);
/* Replaces a null context by the current one, and checks that it can be used. */
CUresult context_resolve(CUcontext *context);
CUresult context_current(CUcontext *context);
/* The current context, or the primary one behind it. */
CUresult context_current_real(CUcontext *context);
void context_make_current(CUcontext context);
CUresult context_push(CUcontext context);
/* The wait that cuCtxSynchronize makes, and that frees and unloads imply. */
CUresult context_wait(CUcontext context);

CUcontext green_context(CUgreenCtx green);
/* Null for a real context. */
CUgreenCtx green_handle(CUcontext context);

struct sim_sms sms_first(unsigned count);
unsigned sms_count(const struct sim_sms *sms);
unsigned sms_for_clusters(const struct sim_sms *sms, unsigned blocks);

static inline bool sms_has(const struct sim_sms *sms, unsigned id)
{
	return sms->bits[id / 64] >> (id % 64) & 1;
}

static inline void sms_add(struct sim_sms *sms, unsigned id)
{
	sms->bits[id / 64] |= UINT64_C(1) << (id % 64);
}
