#include "shim/graphs/graph.h"

#include "shim/device.h"
#include "shim/graphs/variant.h"
#include "shim/lanes/capture.h"

#include <stdlib.h>

/* By the program's handle. */
static struct table graphs;

struct graph *graph_lock(CUgraphExec exec)
{
	struct graph *graph = table_find(&graphs, exec);

	if (graph)
		pthread_mutex_lock(&graph->lock);
	return graph;
}

void graph_unlock(struct graph *graph)
{
	pthread_mutex_unlock(&graph->lock);
}

static void destroy(struct graph *graph)
{
	if (!graph)
		return;

	struct driver_scope scope = driver_enter(nullptr);

	variants_destroy(graph);
	pacing_free(graph->pacing);
	layout_destroy(&graph->source);
	driver_leave(scope);
	layout_free(&graph->own.layout);
	free(graph->disabled);
	free(graph);
}

void graph_forget(CUgraphExec exec)
{
	destroy(table_take(&graphs, exec));
}

/* The work of a context that was not merged never goes through lanes. */
CUresult graph_add(CUresult result, const CUgraphExec *exec, CUgraph given,
                   unsigned long long flags)
{
	struct context *context = context_current();

	if (result || !context || context->kind == CONTEXT_NATIVE || !driver_has(cuGraphAddNode_v2))
		return result;

	struct graph *graph = calloc(1, sizeof(*graph));

	if (!graph || layout_read(&graph->own.layout, given)) {
		destroy(graph);
		return result;
	}
	graph->origin = placement_origin(context, &graph->own.layout, flags);
	graph->own.exec = *exec;
	graph->own.context = graph->origin.context;
	graph->current = graph->launched = &graph->own;
	source_take(graph, given);
	if (!table_put(&graphs, *exec, graph))
		destroy(graph);
	return result;
}

static bool drop_if_on(void *value, void *device)
{
	struct graph *graph = value;

	if (graph->origin.device != device)
		return false;
	destroy(graph);
	return true;
}

void graphs_forget_device(struct device *device)
{
	table_sweep(&graphs, drop_if_on, device);
}

static void follow(struct graph *graph, const struct lane_op *op)
{
	struct device *device = graph->origin.device;
	struct lane *lane = op->lane;

	if (!lane || !lane->now || lane->owner->device != device || capture_is_on(op->stream))
		return;

	struct placement placement =
		placement_of(lane->served, lane->now->green, lane->now->priority);

	if (placement.priority == POLICY_PRIORITY_BACKGROUND)
		placement.pace = pacing_choose(&graph->pacing, device, graph->own.layout.count,
		                               placement_sms(&placement, device));
	if (unlikely(!graph->is_placed || !placement_equals(&placement, &graph->placed)))
		variant_choose(graph, &placement);
}

/* Two launches of one graph never overlap. An upload is ordered after all earlier launches. */
static SLOW_PATH CUresult take_over(struct graph *graph, CUstream stream)
{
	struct driver_scope scope = driver_enter(nullptr);
	CUresult result = driver.cuGraphUpload(graph->launched->exec, stream)
	                          ?: driver.cuGraphLaunch(graph->current->exec, stream);

	if (!result) {
		graph->launched = graph->current;
		if (graph->current->placement.pace == PACE_TIMED)
			pacing_note_timed(graph->pacing);
		variants_sweep(graph);
	}
	driver_leave(scope);
	return result;
}

CUresult graph_launch_placed(CUgraphExec exec, const struct lane_op *op)
{
	struct graph *graph = graph_lock(exec);

	if (!graph)
		return driver.cuGraphLaunch(exec, op->stream);
	follow(graph, op);

	CUresult result = likely(graph->current == graph->launched)
	                          ? driver.cuGraphLaunch(graph->current->exec, op->stream)
	                          : take_over(graph, op->stream);

	graph_unlock(graph);
	return result;
}

CUresult graph_upload(CUgraphExec exec, const struct lane_op *op)
{
	struct graph *graph = graph_lock(exec);

	if (!graph)
		return driver.cuGraphUpload(exec, op->stream);
	follow(graph, op);

	CUresult result = driver.cuGraphUpload(graph->current->exec, op->stream);

	graph_unlock(graph);
	return result;
}
