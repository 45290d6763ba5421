/*
 * Binds graph nodes that are built or updated by hand to a partition.
 *
 * A node runs on the SMs of the context that it is bound to: the one named in its parameters, or,
 * for a module function, whichever is current. So both are set around the driver's call.
 */
#pragma once

#include "shim/contexts/context.h"

struct binding {
	/* Null if the node is not confined. */
	struct green *green;
	/* The parameter that was replaced, and what the program had put there. */
	CUcontext *field;
	CUcontext given;
};

/*
 * `field` is the parameter that names a context, if the call has one. An update may not move a
 * node, so one that exists already gives its context as `stays_in`.
 */
CUresult binding_begin(struct binding *binding, CUcontext *field, CUcontext stays_in);
CUresult binding_end(struct binding *binding, CUresult result);

#define BOUND(field, stays_in, call)                                                               \
	({                                                                                         \
		struct binding binding;                                                            \
		binding_begin(&binding, field, stays_in) ?: binding_end(&binding, call);           \
	})

/* The driver reads `ctx` only beside `kern`. */
static inline CUcontext *binding_kernel_field(CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return params->func ? nullptr : &params->ctx;
}

/* Null parameters become empty ones, which the driver refuses in the same way. */
static inline CUDA_KERNEL_NODE_PARAMS_v2 binding_writable(const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return params ? *params : (CUDA_KERNEL_NODE_PARAMS_v2){};
}

/* The same for the generic calls. */
CUcontext *binding_field(CUgraphNodeParams *params);

/* Null unless it is a kernel node, and contexts are being followed. */
CUcontext binding_context_of(CUgraphNode node);

/* The partition that a node's context stands for; null if it is none of Cushion's. */
struct green *binding_partition(CUcontext handle);

/* For a kernel node with these parameters. A null partition is the whole GPU. */
bool binding_fits(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params, struct green *green);
CUresult binding_move(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
                      struct device *device, struct green *green);

/* Moves a kernel node to the whole GPU if a new attribute means that it no longer fits. */
CUresult binding_widen(CUgraphNode node);
