/* Executable graphs. Each node keeps the context, and so the SMs, that it was bound to. */
#include "tests/sim/memory.h"
#include "tests/sim/module.h"
#include "tests/sim/stream.h"

/* One launch. Its events see the kernels take their delays, one after another. */
struct run {
	CUstream stream;
	bool uses_node_priority;
	uint64_t time;
};

struct replay {
	struct run *run;
	const struct clock *start;
	unsigned visit;
};

static const struct clock *submit_graph(CUgraph graph, struct run *run, const struct clock *start);

static const struct clock *submit_task(struct task task, struct run *run, const struct clock *after)
{
	switch (task.type) {
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return submit_graph(task.child, run, after);
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		event_record(task.event, (struct position){.clock = after});
		task.event->recorded_at = run->time;
		return after;
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		return clock_join(after, task.event->position.clock);
	default:
		task.context = task.context ? task.context : run->stream->context;
		after = queue_submit(&task, after, run->stream, true);
	}
	if (task.type == CU_GRAPH_NODE_TYPE_KERNEL) {
		struct job *job = (struct job *)thread.last_launch;

		run->time += job->duration;
		if (run->uses_node_priority)
			job->launch.priority = task.kernel.priority;
	}
	return after;
}

static const struct clock *submit_node(CUgraphNode node, const struct replay *replay)
{
	const struct clock *after = replay->start;

	if (node->visit == replay->visit)
		return node->clock;
	for (size_t i = 0; i < node->dependencies.count; i++)
		after = clock_join(after, submit_node(node->dependencies.nodes[i], replay));
	node->visit = replay->visit;
	return node->clock = node->disabled ? after : submit_task(node->task, replay->run, after);
}

static const struct clock *submit_graph(CUgraph graph, struct run *run, const struct clock *start)
{
	const struct replay replay = {run, start, graph_new_visit()};
	const struct clock *end = start;

	for (CUgraphNode node = graph->nodes; node; node = node->next)
		end = clock_join(end, submit_node(node, &replay));
	return end;
}

/* A kernel that cannot fit its SMs is captured and instantiated without complaint. */
static CUresult check_runnable(CUgraph graph)
{
	for (CUgraphNode node = graph->nodes; node; node = node->next) {
		if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
			TRY(check_runnable(node->task.child));
		else if (node->task.context)
			TRY(context_check(node->task.context));
		if (node->task.type == CU_GRAPH_NODE_TYPE_KERNEL)
			TRY(launch_check_fit(&node->task));
	}
	return CUDA_SUCCESS;
}

static CUresult check_exec(CUgraphExec exec)
{
	REQUIRE(exec, INVALID_VALUE);
	return object_check(exec, SIM_GRAPH_EXEC);
}

CUresult impl_cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
	TRY(check_exec(exec));
	TRY(stream_open(&stream));
	if (stream->end.capture)
		return capture_fail(stream->end.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	TRY(check_runnable(exec->graph));
	pool_map_graph(exec->graph);
	struct run run = {stream, exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY,
	                  core_now()};
	exec->last_launch =
		submit_graph(exec->graph, &run, clock_join(stream_next(stream), exec->last_launch));
	stream_advance(stream, exec->last_launch, false);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphUpload(CUgraphExec exec, CUstream stream)
{
	TRY(check_exec(exec));
	pool_map_graph(exec->graph);
	TRY(stream_open(&stream));
	if (!stream->end.capture)
		stream_advance(stream, clock_join(stream_next(stream), exec->last_launch), false);
	return CUDA_SUCCESS;
}

static void check_memory(CUgraph graph)
{
	for (CUgraphNode node = graph->nodes; node; node = node->next)
		if (node->task.type == CU_GRAPH_NODE_TYPE_MEMSET &&
		    !memory_find(node->task.set.dst, 1))
			core_die("instantiated a graph that sets freed memory");
}

CUresult impl_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                          unsigned long long flags)
{
	CUcontext context;

	TRY(context_current(&context));
	TRY(graph_check(graph));
	REQUIRE(exec, INVALID_VALUE);
	check_memory(graph);
	*exec = object_new(SIM_GRAPH_EXEC, sizeof(**exec), nullptr);
	(*exec)->graph = graph_copy(graph, OBJECT_INNER_GRAPH);
	(*exec)->flags = flags;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph,
                                    [[maybe_unused]] CUgraphNode *error_node,
                                    [[maybe_unused]] char *log, [[maybe_unused]] size_t log_size)
{
	return impl_cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult impl_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
	TRY(impl_cuGraphInstantiateWithFlags(exec, graph, params->flags));
	if (params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD)
		TRY(impl_cuGraphUpload(*exec, params->hUploadStream));
	params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t *flags)
{
	TRY(check_exec(exec));
	*flags = exec->flags & ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphExecDestroy(CUgraphExec exec)
{
	TRY(check_exec(exec));
	user_objects_release(exec->graph);
	return object_destroy(exec, SIM_GRAPH_EXEC);
}

static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new);

static CUgraphExecUpdateResult compare_tasks(const struct task *old, const struct task *new)
{
	if (old->type != new->type)
		return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
	if (old->type == CU_GRAPH_NODE_TYPE_KERNEL && old->context != new->context)
		return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
	if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY && old->context != new->context)
		return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
	if (old->type == CU_GRAPH_NODE_TYPE_GRAPH)
		return compare_graphs(old->child, new->child);
	return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new)
{
	CUgraphNode one = old->nodes, other = new->nodes;
	size_t counts[2];

	impl_cuGraphGetNodes(old, nullptr, &counts[0]);
	impl_cuGraphGetNodes(new, nullptr, &counts[1]);
	if (counts[0] != counts[1])
		return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
	for (; one && other; one = one->next, other = other->next) {
		CUgraphExecUpdateResult result = compare_tasks(&one->task, &other->task);

		if (result)
			return result;
		if (one->dependencies.count != other->dependencies.count)
			break;
	}
	return one ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED : CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* The nodes keep their names, and stay enabled or disabled. */
static void take_tasks(CUgraph old, CUgraph new)
{
	CUgraphNode fresh = new->nodes;

	for (CUgraphNode node = old->nodes; node; node = node->next, fresh = fresh->next) {
		if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
			take_tasks(node->task.child, fresh->task.child);
		else
			node->task = fresh->task;
	}
}

CUresult impl_cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *error_node,
                                CUgraphExecUpdateResult *result)
{
	TRY(check_exec(exec));
	TRY(graph_check(graph));
	SET_IF_WANTED(error_node, nullptr);
	*result = compare_graphs(exec->graph, graph);
	REQUIRE(!*result, GRAPH_EXEC_UPDATE_FAILURE);
	take_tasks(exec->graph, graph);
	user_objects_release(exec->graph);
	user_objects_share(exec->graph, graph);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph,
                                   CUgraphExecUpdateResultInfo *info)
{
	REQUIRE(info, INVALID_VALUE);
	info->errorFromNode = nullptr;
	return impl_cuGraphExecUpdate(exec, graph, &info->errorNode, &info->result);
}

static CUresult find_node(CUgraphExec exec, CUgraphNode *node)
{
	TRY(check_exec(exec));
	*node = graph_find_copy(exec->graph, *node);
	REQUIRE(*node, INVALID_VALUE);
	return CUDA_SUCCESS;
}

static CUresult change(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams params)
{
	struct task task;

	TRY(find_node(exec, &node));
	TRY(node_task(&params, &task));
	REQUIRE(!compare_tasks(&node->task, &task), INVALID_VALUE);
	if (task.type == CU_GRAPH_NODE_TYPE_GRAPH)
		take_tasks(node->task.child, task.child);
	else
		node_replace_task(node, task);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
	TRY(find_node(exec, &node));
	node->disabled = !enabled;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned *enabled)
{
	TRY(find_node(exec, &node));
	*enabled = !node->disabled;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event)
{
	return change(exec, node, node_params_event(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}

CUresult impl_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                       CUgraphNodeParams *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, *params);
}

CUresult impl_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                                const CUDA_KERNEL_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, node_params_kernel(params));
}

CUresult impl_cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, node_params_kernel_v1(params));
}

CUresult impl_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_MEMCPY3D *params, CUcontext context)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, node_params_copy(params, context));
}

CUresult impl_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_MEMSET_NODE_PARAMS *params,
                                             CUcontext context)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, node_params_set(params, context));
}

CUresult impl_cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_HOST_NODE_PARAMS *params)
{
	REQUIRE(params, INVALID_VALUE);
	return change(exec, node, node_params_host(params));
}

CUresult impl_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
	return change(exec, node, node_params_child(child));
}
