/* Graph nodes that run on SMs, when they are built or changed by hand. */
#include "shim/graphs/binding.h"
#include "shim/hooks/hooks.h"

CUresult hook_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	return BOUND(nullptr, nullptr,
	             driver.cuGraphAddKernelNode(node, graph, after, count, params));
}

CUresult hook_cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	return BOUND(nullptr, binding_context_of(node),
	             driver.cuGraphKernelNodeSetParams(node, params));
}

CUresult hook_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 own = binding_writable(params);

	return BOUND(binding_kernel_field(&own), nullptr,
	             driver.cuGraphAddKernelNode_v2(node, graph, after, count, &own));
}

CUresult hook_cuGraphKernelNodeSetParams_v2(CUgraphNode node,
                                            const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 own = binding_writable(params);

	return BOUND(binding_kernel_field(&own), binding_context_of(node),
	             driver.cuGraphKernelNodeSetParams_v2(node, &own));
}

CUresult hook_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                            const CUkernelNodeAttrValue *value)
{
	return driver.cuGraphKernelNodeSetAttribute(node, id, value) ?: binding_widen(node);
}

CUresult hook_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count, CUgraphNodeParams *params)
{
	return BOUND(binding_field(params), nullptr,
	             driver.cuGraphAddNode(node, graph, after, count, params));
}

CUresult hook_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                const CUgraphEdgeData *edges, size_t count,
                                CUgraphNodeParams *params)
{
	return BOUND(binding_field(params), nullptr,
	             driver.cuGraphAddNode_v2(node, graph, after, edges, count, params));
}

CUresult hook_cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                const CUgraphEdgeData *edges, size_t count,
                                CUgraphNodeParams *params)
{
	return BOUND(binding_field(params), nullptr,
	             driver.cuGraphAddNode_v3(node, graph, after, edges, count, params));
}

CUresult hook_cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *params)
{
	return BOUND(binding_field(params), binding_context_of(node),
	             driver.cuGraphNodeSetParams_v2(node, params));
}

CUresult hook_cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
	return BOUND(binding_field(params), binding_context_of(node),
	             driver.cuGraphNodeSetParams(node, params));
}

CUresult hook_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                                   CUcontext context)
{
	return BOUND(&context, nullptr,
	             driver.cuGraphAddMemsetNode(node, graph, after, count, params, context));
}

CUresult hook_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
	return BOUND(&context, nullptr,
	             driver.cuGraphAddMemcpyNode(node, graph, after, count, params, context));
}

/* A conditional node, its handle and its body must share one context. */
CUresult hook_cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                             CUcontext context, unsigned value, unsigned flags)
{
	return BOUND(&context, nullptr,
	             driver.cuGraphConditionalHandleCreate(handle, graph, context, value, flags));
}
