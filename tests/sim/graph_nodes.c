/* Nodes built and changed by hand. Each typed call is cuGraphAddNode or cuGraphNodeSetParams. */
#include "tests/sim/memory.h"
#include "tests/sim/module.h"
#include "tests/sim/stream.h"

CUgraphNodeParams node_params_kernel(const CUDA_KERNEL_NODE_PARAMS *kernel)
{
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL};

	memcpy(&params.kernel, kernel, sizeof(*kernel));
	return params;
}

CUgraphNodeParams node_params_kernel_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
	CUDA_KERNEL_NODE_PARAMS newer = {};

	memcpy(&newer, kernel, sizeof(*kernel));
	return node_params_kernel(&newer);
}

CUgraphNodeParams node_params_copy(const CUDA_MEMCPY3D *copy, CUcontext context)
{
	return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
	                           .memcpy = {.copyCtx = context, .copyParams = *copy}};
}

CUgraphNodeParams node_params_set(const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context)
{
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset.ctx = context};

	memcpy(&params.memset, set, sizeof(*set));
	return params;
}

CUgraphNodeParams node_params_host(const CUDA_HOST_NODE_PARAMS *host)
{
	return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_HOST,
	                           .host = {.fn = host->fn, .userData = host->userData}};
}

CUgraphNodeParams node_params_child(CUgraph child)
{
	return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = child};
}

/* `func` binds to the current context and ignores `ctx`; `kern` binds to `ctx` if there is one. */
static CUresult kernel_node_task(const CUDA_KERNEL_NODE_PARAMS_v3 *given, struct task *task)
{
	CUcontext context = given->func ? nullptr : given->ctx;
	CUDA_KERNEL_NODE_PARAMS params;

	memcpy(&params, given, sizeof(params));
	TRY(context_resolve(&context));
	REQUIRE(params.func || params.kern, INVALID_VALUE);
	TRY(params.func ? object_check(params.func, OBJECT_FUNCTION)
	                : object_check(params.kern, OBJECT_KERNEL));
	return launch_task(params.func ? params.func : (CUfunction)params.kern, &params, context,
	                   task);
}

CUresult node_task(const CUgraphNodeParams *params, struct task *task)
{
	CUDA_MEMSET_NODE_PARAMS set;

	*task = (struct task){.type = params->type};
	switch (params->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return kernel_node_task(&params->kernel, task);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		TRY(copy_task(&params->memcpy.copyParams, task));
		task->context = params->memcpy.copyCtx;
		return context_resolve(&task->context);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		memcpy(&set, &params->memset, sizeof(set));
		TRY(set_task(&set, task));
		task->context = params->memset.ctx;
		return context_resolve(&task->context);
	case CU_GRAPH_NODE_TYPE_HOST:
		*task = host_task(params->host.fn, params->host.userData);
		return CUDA_SUCCESS;
	case CU_GRAPH_NODE_TYPE_GRAPH:
		TRY(graph_check(params->graph.graph));
		task->child = graph_copy(params->graph.graph, OBJECT_INNER_GRAPH);
		return CUDA_SUCCESS;
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		task->event = params->eventRecord.event;
		return object_check(task->event, SIM_EVENT);
	case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
		if (params->memOp.count != 1 ||
		    params->memOp.paramArray->operation != CU_STREAM_MEM_OP_WAIT_VALUE_32)
			return call_missing("this memory operation in a graph");
		return wait_task(&params->memOp.paramArray->waitValue, task);
	case CU_GRAPH_NODE_TYPE_EMPTY:
		return CUDA_SUCCESS;
	default:
		return call_missing("this type of node");
	}
}

void node_replace_task(CUgraphNode node, struct task task)
{
	if (task.type == CU_GRAPH_NODE_TYPE_KERNEL) {
		task.kernel.cluster = node->task.kernel.cluster;
		task.kernel.priority = node->task.kernel.priority;
		task.kernel.cooperative = node->task.kernel.cooperative;
	}
	node->task = task;
}

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                    CUgraphNodeParams params)
{
	struct task task;

	TRY(graph_check(graph));
	REQUIRE(node, INVALID_VALUE);
	for (size_t i = 0; i < count; i++)
		REQUIRE(after && after[i] && after[i]->graph == graph, INVALID_VALUE);
	TRY(node_task(&params, &task));
	*node = graph_add(graph, task, node_list_of(after, count));
	return CUDA_SUCCESS;
}

static CUresult check_type(CUgraphNode node, CUgraphNodeType type)
{
	REQUIRE(node && node->task.type == type, INVALID_VALUE);
	return graph_check(node->graph);
}

static CUresult change(CUgraphNode node, CUgraphNodeParams params)
{
	struct task task;

	TRY(check_type(node, params.type));
	TRY(node_task(&params, &task));
	node_replace_task(node, task);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count, CUgraphNodeParams *params)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, *params);
}

CUresult impl_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                [[maybe_unused]] const CUgraphEdgeData *edges, size_t count,
                                CUgraphNodeParams *params)
{
	return impl_cuGraphAddNode(node, graph, after, count, params);
}

CUresult impl_cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                const CUgraphEdgeData *edges, size_t count,
                                CUgraphNodeParams *params)
{
	return impl_cuGraphAddNode_v2(node, graph, after, edges, count, params);
}

CUresult impl_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, const CUDA_KERNEL_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, node_params_kernel(params));
}

CUresult impl_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, node_params_kernel_v1(params));
}

CUresult impl_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, node_params_copy(params, context));
}

CUresult impl_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                                   CUcontext context)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, node_params_set(params, context));
}

CUresult impl_cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, const CUDA_HOST_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return add(node, graph, after, count, node_params_host(params));
}

CUresult impl_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, CUgraph child)
{
	return add(node, graph, after, count, node_params_child(child));
}

CUresult impl_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count)
{
	return add(node, graph, after, count,
	           (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUgraphNodeParams node_params_event(CUgraphNodeType type, CUevent event)
{
	return (CUgraphNodeParams){.type = type, .eventRecord.event = event};
}

CUresult impl_cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                        size_t count, CUevent event)
{
	return add(node, graph, after, count,
	           node_params_event(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}

CUresult impl_cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, CUevent event)
{
	return add(node, graph, after, count,
	           node_params_event(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
}

CUresult impl_cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, *params);
}

CUresult impl_cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *params)
{
	return impl_cuGraphNodeSetParams(node, params);
}

CUresult impl_cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, node_params_kernel(params));
}

CUresult impl_cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, node_params_kernel_v1(params));
}

CUresult impl_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, node_params_copy(params, nullptr));
}

CUresult impl_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, node_params_set(params, nullptr));
}

CUresult impl_cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(node, node_params_host(params));
}

CUresult impl_cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event)
{
	return change(node, node_params_event(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}

CUresult impl_cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD));
	*event = node->task.event;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT));
	*event = node->task.event;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
	REQUIRE(node && type, INVALID_VALUE);
	*type = node->task.type;
	return graph_check(node->graph);
}

CUresult impl_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_KERNEL));
	*params = node->task.kernel.params;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_KERNEL));
	memcpy(params, &node->task.kernel.params, sizeof(*params));
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *params)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_MEMCPY));
	*params = node->task.copy;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_MEMSET));
	*params = node->task.set;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_GRAPH));
	*child = node->task.child;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                            CUkernelNodeAttrValue *value)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_KERNEL));
	*value = (CUkernelNodeAttrValue){};
	if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
		value->cooperative = node->task.kernel.cooperative;
	if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		value->priority = node->task.kernel.priority;
	if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && node->task.kernel.cluster)
		*value = (CUkernelNodeAttrValue){.clusterDim = {node->task.kernel.cluster, 1, 1}};
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                            const CUkernelNodeAttrValue *value)
{
	TRY(check_type(node, CU_GRAPH_NODE_TYPE_KERNEL));
	launch_set_attribute(&node->task, id, value);
	return CUDA_SUCCESS;
}
