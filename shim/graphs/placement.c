#include "shim/graphs/placement.h"

#include "shim/contexts/owned.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/graphs/binding.h"
#include "shim/lanes/backing.h"
#include "shim/launch/wide.h"

/* One pass over a graph. */
struct mover {
	struct placement placement;
	const struct origin *origin;
	/* It only looks, and fails where it would have changed something. */
	bool dry;
	bool has_foreign_nodes;
};

#define WOULD_CHANGE CUDA_ERROR_NOT_PERMITTED

struct placement placement_of(struct context *context, struct green *green,
                              enum policy_priority priority)
{
	if (context_is_merged(context))
		return (struct placement){green, context->device->primary.green, priority,
		                          PACE_NONE};
	return (struct placement){.share = green, .priority = priority};
}

unsigned placement_sms(const struct placement *placement, const struct device *device)
{
	struct green *green = placement->merged ?: placement->share;

	return green ? green->sms : device->total_sms;
}

static bool read_kernel(const struct layout_node *node, CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return node->type == CU_GRAPH_NODE_TYPE_KERNEL &&
	       !driver.cuGraphKernelNodeGetParams_v2(node->handle, params);
}

static CUcontext first_context(const struct layout *layout)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params;

	for (unsigned i = 0; i < layout->count; i++)
		if (read_kernel(&layout->nodes[i], &params))
			return params.ctx;
	return nullptr;
}

static CUcontext handle_of(struct device *device, struct green *green)
{
	return green ? green->context : device->primary.real;
}

struct origin placement_origin(struct context *context, const struct layout *layout,
                               unsigned long long flags)
{
	CUcontext home = first_context(layout) ?: handle_of(context->device, context->green);

	if (binding_partition(home))
		binding_partition(home)->has_graphs = true;
	return (struct origin){
		.device = context->device,
		.flags = flags & ~(unsigned long long)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
		.context = home,
	};
}

static bool is_ours(struct device *device, CUcontext handle)
{
	struct green *green = binding_partition(handle);

	return green ? green->device == device : handle == device->primary.real;
}

static struct green *destination(const struct placement *placement, CUcontext bound_to)
{
	struct context *context = context_of(bound_to);

	return placement->merged ?: context_is_merged(context) ? context->green : placement->share;
}

bool placement_moves(const struct placement *placement, struct device *device, CUcontext bound_to)
{
	return is_ours(device, bound_to) &&
	       destination(placement, bound_to) != binding_partition(bound_to);
}

CUcontext placement_context(const struct placement *placement, const struct origin *origin,
                            const struct layout *layout)
{
	return handle_of(origin->device,
	                 destination(placement, first_context(layout) ?: origin->context));
}

static void survey(struct mover *mover, const struct layout *layout)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params;
	CUcontext first = first_context(layout);

	for (unsigned i = 0; i < layout->count; i++) {
		if (!read_kernel(&layout->nodes[i], &params))
			continue;
		mover->has_foreign_nodes |= !is_ours(mover->origin->device, params.ctx);
		if (params.ctx != first && (context_is_merged(context_of(first)) ||
		                            context_is_merged(context_of(params.ctx))))
			mover->placement.merged = nullptr;
	}
}

static CUresult move_kernel(const struct mover *mover, CUgraphNode node,
                            const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	struct green *share = mover->placement.share;
	struct green *wanted = destination(&mover->placement, params->ctx);
	struct green *now = binding_partition(params->ctx);
	struct green *green = wanted;

	if (green != now && !binding_fits(node, params, green))
		green = share != wanted && binding_fits(node, params, share) ? share : nullptr;
	if (green == now)
		return CUDA_SUCCESS;
	if (mover->dry)
		return WOULD_CHANGE;
	if (green != wanted)
		wide_report(params->func, wanted->sms, green ? green->sms : 0);
	return binding_move(node, params, mover->origin->device, green);
}

/* Without this flag a kernel has the priority of the stream that launches the graph. */
static CUresult rank_kernel(const struct mover *mover, CUgraphNode node)
{
	CUkernelNodeAttrValue value;

	if (!(mover->origin->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) ||
	    driver.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value))
		return CUDA_SUCCESS;

	/* An urgent tenant's ordinary streams had been raised when they were captured. */
	bool was_raised = value.priority == backing_priority(0, mover->origin->priority);
	int wanted = backing_priority(was_raised ? 0 : value.priority, mover->placement.priority);

	if (wanted == value.priority)
		return CUDA_SUCCESS;
	value.priority = wanted;
	return mover->dry ? WOULD_CHANGE
	                  : driver.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY,
	                                                         &value);
}

/*
 * A copy or set does not reveal its context, so it goes with the kernels, unless `context` is null.
 * It is always written anew: the driver crashes if it instantiates one whose memory has been freed.
 */
static CUresult move_copy(CUgraphNode node, CUcontext context)
{
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy.copyCtx = context};
	CUresult result = driver.cuGraphMemcpyNodeGetParams(node, &params.memcpy.copyParams);

	if (result || (context && !driver.cuGraphNodeSetParams(node, &params)))
		return result;
	return driver.cuGraphMemcpyNodeSetParams(node, &params.memcpy.copyParams);
}

static CUresult move_set(CUgraphNode node, CUcontext context)
{
	CUDA_MEMSET_NODE_PARAMS set = {};
	CUresult result = driver.cuGraphMemsetNodeGetParams(node, &set);
	CUgraphNodeParams params = {
		.type = CU_GRAPH_NODE_TYPE_MEMSET,
		.memset = {set.dst, set.pitch, set.value, set.elementSize, set.width, set.height,
	                   context},
	};

	if (result || (context && !driver.cuGraphNodeSetParams(node, &params)))
		return result;
	return driver.cuGraphMemsetNodeSetParams(node, &set);
}

/* An executable graph may outlive its events, but cannot be made again without them. */
static CUresult check_event(CUgraphNode node, CUresult (*read)(CUgraphNode, CUevent *))
{
	CUevent event;

	return read(node, &event) || !owned_by(OWNED_EVENT, (uintptr_t)event)
	               ? CUDA_ERROR_INVALID_HANDLE
	               : CUDA_SUCCESS;
}

static CUresult move_other(const struct layout_node *node, CUcontext context)
{
	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return move_copy(node->handle, context);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return move_set(node->handle, context);
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		return check_event(node->handle, driver.cuGraphEventRecordNodeGetEvent);
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		return check_event(node->handle, driver.cuGraphEventWaitNodeGetEvent);
	default:
		return CUDA_SUCCESS;
	}
}

static CUresult move_kernels(struct mover *mover, const struct layout *layout)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params;
	CUresult result = CUDA_SUCCESS;

	survey(mover, layout);
	for (unsigned i = 0; !result && i < layout->count; i++) {
		const struct layout_node *node = &layout->nodes[i];

		if (read_kernel(node, &params) && is_ours(mover->origin->device, params.ctx))
			result = move_kernel(mover, node->handle, &params)
			                 ?: rank_kernel(mover, node->handle);
	}
	return result;
}

bool placement_holds(const struct placement *placement, const struct origin *origin,
                     const struct layout *layout)
{
	if (!first_context(layout))
		return !placement_moves(placement, origin->device, origin->context);
	return !move_kernels(&(struct mover){*placement, origin, .dry = true}, layout);
}

CUresult placement_apply(const struct placement *placement, const struct origin *origin,
                         const struct layout *layout)
{
	struct mover mover = {*placement, origin, .dry = false};
	CUresult result = move_kernels(&mover, layout);
	CUcontext context =
		mover.has_foreign_nodes ? nullptr : placement_context(placement, origin, layout);

	for (unsigned i = 0; !result && i < layout->count; i++)
		result = move_other(&layout->nodes[i], context);
	return result;
}
