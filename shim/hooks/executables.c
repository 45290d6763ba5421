/* Executable graphs: every call that makes, changes or ends one. */
#include "shim/cap/ordered.h"
#include "shim/graphs/binding.h"
#include "shim/graphs/graph.h"
#include "shim/graphs/update.h"
#include "shim/hooks/hooks.h"

/* `change` is made to edit.exec and edit.node, and then `mirror` to edit.source. */
#define EDIT(exec, node, change, mirror)                                                           \
	({                                                                                         \
		struct edit edit = edit_begin(exec, node);                                         \
		CUresult changed = change;                                                         \
		edit_end(&edit, changed, changed || !edit.source ? changed : (mirror));            \
	})

#define IN_PLACE(field, node, call) BOUND(field, binding_context_of(node), call)

/* A copy does not reveal its context. If the variant's is not the one, the caller's may be. */
#define IN_VARIANT(field, call)                                                                    \
	(BOUND(field, binding_context_of(edit.node) ?: edit.context, call)                         \
	         ? BOUND(field, nullptr, call)                                                     \
	         : CUDA_SUCCESS)

CUresult hook_cuGraphInstantiate(CUgraphExec *exec, CUgraph graph, CUgraphNode *error_node,
                                 char *log, size_t log_size)
{
	return graph_add(driver.cuGraphInstantiate(exec, graph, error_node, log, log_size), exec,
	                 graph, 0);
}

CUresult hook_cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *error_node,
                                    char *log, size_t log_size)
{
	return graph_add(driver.cuGraphInstantiate_v2(exec, graph, error_node, log, log_size), exec,
	                 graph, 0);
}

CUresult hook_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                          unsigned long long flags)
{
	return graph_add(driver.cuGraphInstantiateWithFlags(exec, graph, flags), exec, graph,
	                 flags);
}

/* An upload that is asked for here is a lane's work. */
static CUresult instantiate(CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params,
                            CUstream default_stream)
{
	if (!params)
		return driver.cuGraphInstantiateWithParams(exec, graph, params);

	cuuint64_t flags = params->flags;
	CUstream stream = params->hUploadStream;
	struct lane_op op = {.stream = stream};
	CUresult result = flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD
	                          ? lane_begin(&op, stream ?: default_stream)
	                          : lane_peek(&op, stream);

	if (result)
		return result;
	params->hUploadStream = op.stream;
	result = lane_end(&op, driver.cuGraphInstantiateWithParams(exec, graph, params));
	params->hUploadStream = stream;
	return graph_add(result, exec, graph, flags);
}

CUresult hook_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
	return instantiate(exec, graph, params, nullptr);
}

CUresult hook_cuGraphInstantiateWithParams_ptsz(CUgraphExec *exec, CUgraph graph,
                                                CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
	return instantiate(exec, graph, params, CU_STREAM_PER_THREAD);
}

CUresult hook_cuGraphExecDestroy(CUgraphExec exec)
{
	ordered_forget_graph(exec);
	graph_forget(exec);
	return driver.cuGraphExecDestroy(exec);
}

CUresult hook_cuGraphUpload(CUgraphExec exec, CUstream stream)
{
	struct lane_op op;

	return lane_begin(&op, stream) ?: lane_end(&op, graph_upload(exec, &op));
}

CUresult hook_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph,
                                   CUgraphExecUpdateResultInfo *info)
{
	return update_whole(exec, graph, info);
}

CUresult hook_cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *error_node,
                                CUgraphExecUpdateResult *outcome)
{
	CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};

	if (!driver_has(cuGraphExecUpdate_v2))
		return driver.cuGraphExecUpdate(exec, graph, error_node, outcome);

	CUresult result = update_whole(exec, graph, &info);

	if (error_node)
		*error_node = info.errorNode;
	if (outcome)
		*outcome = info.result;
	return result;
}

CUresult hook_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
	return update_enabled(exec, node, enabled);
}

CUresult hook_cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned *enabled)
{
	struct edit edit = edit_begin(exec, node);

	return edit_end_unchanged(&edit,
	                          driver.cuGraphNodeGetEnabled(edit.exec, edit.node, enabled));
}

CUresult hook_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
	return update_child(exec, node, child);
}

CUresult hook_cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	return EDIT(exec, node,
	            IN_PLACE(nullptr, edit.node,
	                     driver.cuGraphExecKernelNodeSetParams(edit.exec, edit.node, params)),
	            IN_PLACE(nullptr, edit.source,
	                     driver.cuGraphKernelNodeSetParams(edit.source, params)));
}

CUresult hook_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                                const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 own = binding_writable(params);
	CUcontext *field = binding_kernel_field(&own);

	return EDIT(exec, node,
	            IN_PLACE(field, edit.node,
	                     driver.cuGraphExecKernelNodeSetParams_v2(edit.exec, edit.node, &own)),
	            IN_PLACE(field, edit.source,
	                     driver.cuGraphKernelNodeSetParams_v2(edit.source, &own)));
}

CUresult hook_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                       CUgraphNodeParams *params)
{
	CUcontext *field = binding_field(params);

	if (params && params->type == CU_GRAPH_NODE_TYPE_GRAPH)
		return update_child(exec, node, params->graph.graph);
	return EDIT(
		exec, node,
		IN_VARIANT(field, driver.cuGraphExecNodeSetParams(edit.exec, edit.node, params)),
		IN_PLACE(field, edit.source, driver.cuGraphNodeSetParams(edit.source, params)));
}

CUresult hook_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_MEMSET_NODE_PARAMS *params,
                                             CUcontext context)
{
	return EDIT(exec, node,
	            IN_VARIANT(&context, driver.cuGraphExecMemsetNodeSetParams(edit.exec, edit.node,
	                                                                       params, context)),
	            driver.cuGraphMemsetNodeSetParams(edit.source, params));
}

CUresult hook_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_MEMCPY3D *params, CUcontext context)
{
	return EDIT(exec, node,
	            IN_VARIANT(&context, driver.cuGraphExecMemcpyNodeSetParams(edit.exec, edit.node,
	                                                                       params, context)),
	            driver.cuGraphMemcpyNodeSetParams(edit.source, params));
}

CUresult hook_cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_HOST_NODE_PARAMS *params)
{
	return EDIT(exec, node, driver.cuGraphExecHostNodeSetParams(edit.exec, edit.node, params),
	            driver.cuGraphHostNodeSetParams(edit.source, params));
}

CUresult hook_cuGraphExecBatchMemOpNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                 const CUDA_BATCH_MEM_OP_NODE_PARAMS *params)
{
	return EDIT(exec, node,
	            driver.cuGraphExecBatchMemOpNodeSetParams(edit.exec, edit.node, params),
	            driver.cuGraphBatchMemOpNodeSetParams(edit.source, params));
}

CUresult hook_cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event)
{
	return EDIT(exec, node,
	            driver.cuGraphExecEventRecordNodeSetEvent(edit.exec, edit.node, event),
	            driver.cuGraphEventRecordNodeSetEvent(edit.source, event));
}

CUresult hook_cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event)
{
	return EDIT(exec, node,
	            driver.cuGraphExecEventWaitNodeSetEvent(edit.exec, edit.node, event),
	            driver.cuGraphEventWaitNodeSetEvent(edit.source, event));
}

CUresult
hook_cuGraphExecExternalSemaphoresSignalNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                      const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *params)
{
	return EDIT(exec, node,
	            driver.cuGraphExecExternalSemaphoresSignalNodeSetParams(edit.exec, edit.node,
	                                                                    params),
	            driver.cuGraphExternalSemaphoresSignalNodeSetParams(edit.source, params));
}

CUresult
hook_cuGraphExecExternalSemaphoresWaitNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                    const CUDA_EXT_SEM_WAIT_NODE_PARAMS *params)
{
	return EDIT(
		exec, node,
		driver.cuGraphExecExternalSemaphoresWaitNodeSetParams(edit.exec, edit.node, params),
		driver.cuGraphExternalSemaphoresWaitNodeSetParams(edit.source, params));
}
