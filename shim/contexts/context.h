/*
 * The contexts that the program can make current.
 *
 * A merged context is a partition of the primary one. Its handle is that of its green context, but
 * what is really current is always the primary context, so any number of threads may use it.
 * The program's own green contexts are not listed: their work goes straight to the driver.
 *
 * Records are never freed, only reused on the same GPU, so a stale pointer is safe to compare and
 * to ask whether it is alive.
 */
#pragma once

#include "shim/caller.h"
#include "shim/lanes/lane.h"
#include "shim/lanes/queue.h"
#include "shim/partitions/green.h"
#include "shim/rebind/rebind.h"
#include "shim/table.h"
#include "shim/thread.h"

enum context_kind {
	CONTEXT_PRIMARY,
	CONTEXT_NATIVE,
	CONTEXT_MERGED,
};

struct context {
	struct device *device;
	enum context_kind kind;
	atomic_bool alive;
	/* Its work goes through lanes. */
	atomic_bool translated;
	/* A stream of its own has run on other SMs, so waiting for its partition is not enough. */
	atomic_bool strayed;
	/* A stream of another context has run in it. */
	atomic_bool visited;

	/* What the program sees, and what the driver has current for it. */
	CUcontext handle;
	CUcontext real;
	/* Where its work runs now; null for the whole GPU. */
	_Atomic(struct green *) green;
	/* 0 if it takes all of the process's share. */
	unsigned asked_sms;
	/* If merged: the partition that gives it its handle, and the units that it is counted on.
	 */
	struct green token;
	struct sm_set placed;
	atomic_uint flags;
	/* References from cuCtxAttach. */
	atomic_uint attached;
	struct caller opener;
	struct owned *owned;

	struct lane default_lane;
	struct queue_member member;
	/* In its GPU's list of merged contexts, or of spare records. */
	struct context *prev;
	struct context *next;
};

/* By handle. */
extern struct table contexts;

/* The last primary or native one to be opened. */
extern _Atomic(struct context *) context_newest;

/* Held for reading to use a context that another thread is free to destroy. */
extern pthread_rwlock_t contexts_lifetime;

void context_init(struct context *context, struct device *device, enum context_kind kind);

/* Lists a context whose handles are set, and logs who opened it. */
CUresult context_publish(struct context *context);

/* Drops all that Cushion keeps for it. Its real context must still exist. */
void context_retire(struct context *context);

/* Null for a handle that is not listed. */
static inline struct context *context_of(CUcontext handle)
{
	return table_find(&contexts, handle);
}

static inline struct context *context_current(void)
{
	return this_thread->merged ?: context_of(this_thread->real);
}

/* The current context is a merged one, and has been destroyed. */
static inline bool context_has_ended(void)
{
	return this_thread->merged && !this_thread->merged->alive;
}

/* For the driver functions that take a null context to mean the current one. */
static inline struct context *context_or_current(CUcontext handle)
{
	return handle ? context_of(handle) : context_current();
}

/* The context that made the stream; for a default stream, the current one. */
static inline struct context *context_of_stream(CUstream stream)
{
	struct lane *lane = lane_is_default(stream) ? nullptr : lane_of(stream);

	return lane ? lane->owner : lane_is_default(stream) ? context_current() : nullptr;
}

static inline bool context_is_merged(const struct context *context)
{
	return context && context->kind == CONTEXT_MERGED;
}

/* Libraries compare contexts, and their handles belong to the real one, so they are shown that. */
static inline bool context_is_shown(const struct context *merged)
{
	return context_is_merged(merged) && !rebind_inside_library();
}

static inline CUcontext context_real(CUcontext handle)
{
	struct context *context = context_of(handle);

	return context ? context->real : handle;
}

static inline CUcontext context_current_real(void)
{
	return this_thread->real;
}
