#include "shim/graphs/update.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/graphs/variant.h"

#include <stdlib.h>
#include <string.h>

static void aim(struct edit *edit)
{
	struct graph *graph = edit->graph;

	edit->exec = graph->current->exec;
	edit->context = graph->current->context;
	if (edit->number == LAYOUT_NONE)
		return;
	edit->node = graph->current->layout.nodes[edit->number].handle;
	edit->source = graph->obstacle ? nullptr : graph->source.nodes[edit->number].handle;
}

struct edit edit_begin(CUgraphExec exec, CUgraphNode node)
{
	struct edit edit = {.exec = exec, .node = node, .graph = graph_lock(exec)};

	if (edit.graph) {
		edit.number = layout_find(&edit.graph->own.layout, node);
		aim(&edit);
	}
	return edit;
}

CUresult edit_end_unchanged(struct edit *edit, CUresult result)
{
	if (edit->graph)
		graph_unlock(edit->graph);
	return result;
}

CUresult edit_end(struct edit *edit, CUresult result, CUresult mirrored)
{
	struct graph *graph = edit->graph;

	if (graph && !result) {
		if (!graph->obstacle && (mirrored || !edit->source))
			source_lose(graph, "an update could not be copied");
		variants_outdate(graph);
	}
	return edit_end_unchanged(edit, result);
}

CUresult update_enabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
	struct edit edit = edit_begin(exec, node);
	struct graph *graph = edit.graph;
	bool is_listed = graph && edit.number != LAYOUT_NONE;

	if (is_listed && !graph->disabled &&
	    !(graph->disabled = calloc(graph->own.layout.count, sizeof(bool))))
		return edit_end_unchanged(&edit, CUDA_ERROR_OUT_OF_MEMORY);

	CUresult result = driver.cuGraphNodeSetEnabled(edit.exec, edit.node, enabled);

	if (is_listed && !result)
		graph->disabled[edit.number] = !enabled;
	return edit_end(&edit, result, CUDA_SUCCESS);
}

/* The whole graph if `info` is given, and else the child graph of the edit's node. */
static CUresult send(const struct edit *edit, CUgraph given, CUgraphExecUpdateResultInfo *info)
{
	return info ? driver.cuGraphExecUpdate_v2(edit->exec, given, info)
	            : driver.cuGraphExecChildGraphNodeSetParams(edit->exec, edit->node, given);
}

/* The program knows only the nodes of its own graph. */
static void name_errors(CUgraphExecUpdateResultInfo *info, struct layout *prepared, CUgraph given)
{
	CUgraphNode *nodes[] = {&info->errorNode, &info->errorFromNode};
	struct layout names;
	bool listed = !layout_read(&names, given);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		unsigned number = layout_find(prepared, *nodes[i]);

		*nodes[i] = listed && number < names.count ? names.nodes[number].handle : nullptr;
	}
	layout_free(&names);
}

static CUresult send_prepared(struct edit *edit, CUgraph given, CUgraphExecUpdateResultInfo *info)
{
	struct graph *graph = edit->graph;
	struct driver_scope scope = driver_enter(graph->origin.device->primary.real);
	struct layout prepared;
	CUresult result =
		variant_prepare(graph, &graph->current->placement, given, edit->number, &prepared);

	if (result && info)
		*info = (CUgraphExecUpdateResultInfo){
			.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
	if (result)
		result = info ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_ERROR_INVALID_VALUE;
	else if ((result = send(edit, prepared.graph, info)) && info)
		name_errors(info, &prepared, given);
	graph->own_differs |= !result;
	layout_destroy(&prepared);
	driver_leave(scope);
	return result;
}

/*
 * The driver refuses a graph that was captured on other SMs, or at another priority, than the
 * variant has. The program cannot know of either, so its graph is then rewritten to match.
 */
static CUresult replace(struct edit *edit, CUgraph given, CUgraphExecUpdateResultInfo *info)
{
	struct graph *graph = edit->graph;
	struct context *context = context_current();

	if (graph->current->placement.pace != PACE_NONE)
		return send_prepared(edit, given, info);

	CUresult result = send(edit, given, info);

	if (!result || (info && info->result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED))
		return result;
	if (graph->current == &graph->own) {
		if (graph->obstacle || !context || !context->translated ||
		    context->device != graph->origin.device)
			return result;

		struct placement here =
			placement_of(context, context->green, context->device->priority);

		variant_choose(graph, &here);
		aim(edit);
	}
	return send_prepared(edit, given, info);
}

static CUresult mirror_child(struct edit *edit, CUgraph given)
{
	struct layout_node *node = &edit->graph->source.nodes[edit->number];
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = given};
	struct layout child = {};
	CUgraph inner;
	CUresult result = driver.cuGraphNodeSetParams(node->handle, &params)
	                          ?: driver.cuGraphChildGraphNodeGetGraph(node->handle, &inner)
	                          ?: layout_read(&child, inner);

	if (!result && child.count != node->nested)
		result = CUDA_ERROR_INVALID_VALUE;
	if (!result)
		memcpy(node + 1, child.nodes, child.count * sizeof(*node));
	layout_free(&child);
	return result;
}

CUresult update_child(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
	struct edit edit = edit_begin(exec, node);
	CUresult result = edit.graph && edit.number != LAYOUT_NONE && child
	                          ? replace(&edit, child, nullptr)
	                          : send(&edit, child, nullptr);

	return edit_end(&edit, result,
	                !result && edit.source ? mirror_child(&edit, child) : result);
}

CUresult update_whole(CUgraphExec exec, CUgraph given, CUgraphExecUpdateResultInfo *info)
{
	struct edit edit = edit_begin(exec, nullptr);
	struct graph *graph = edit.graph;

	if (!graph || !given || !info)
		return edit_end_unchanged(&edit,
		                          driver.cuGraphExecUpdate_v2(edit.exec, given, info));

	CUresult result = replace(&edit, given, info);

	if (!result) {
		source_take(graph, given);
		variants_outdate(graph);
	}
	return edit_end_unchanged(&edit, result);
}
