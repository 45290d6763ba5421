#include "shim/graphs/variant.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/log/log.h"

#include <stdlib.h>
#include <utlist.h>

/* Each holds GPU memory. This many cover two partitions, with and without urgent neighbours. */
#define VARIANTS_KEPT 4

static unsigned node_count(const struct graph *graph, unsigned parent)
{
	const struct layout *names = &graph->own.layout;

	return parent == LAYOUT_NONE ? names->count : names->nodes[parent].nested;
}

CUresult variant_prepare(struct graph *graph, const struct placement *placement, CUgraph given,
                         unsigned parent, struct layout *prepared)
{
	CUresult result = layout_clone(prepared, given);

	if (!result && prepared->count != node_count(graph, parent))
		result = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
	return result ?: placement_apply(placement, &graph->origin, prepared)
	               ?: pacing_apply(graph->pacing, placement->pace,
	                               placement_sms(placement, graph->origin.device),
	                               placement_context(placement, &graph->origin, prepared), prepared, parent);
}

static void destroy(struct variant *variant)
{
	struct driver_scope scope = driver_enter(nullptr);

	if (variant->exec)
		driver.cuGraphExecDestroy(variant->exec);
	layout_destroy(&variant->layout);
	driver_leave(scope);
	free(variant);
}

static CUresult instantiate(struct graph *graph, struct variant *variant)
{
	CUresult result =
		variant_prepare(graph, &variant->placement, graph->source.graph, LAYOUT_NONE,
	                        &variant->layout)
			?: driver.cuGraphInstantiateWithFlags(&variant->exec, variant->layout.graph,
	                                                      graph->origin.flags);

	for (unsigned i = 0; !result && graph->disabled && i < variant->layout.count; i++)
		if (graph->disabled[i])
			result = driver.cuGraphNodeSetEnabled(variant->exec,
			                                      variant->layout.nodes[i].handle, 0);
	return result;
}

static CUresult make(struct graph *graph, const struct placement *placement)
{
	struct variant *variant = calloc(1, sizeof(*variant));

	if (!variant)
		return CUDA_ERROR_OUT_OF_MEMORY;
	variant->placement = *placement;
	if (placement->merged)
		placement->merged->has_graphs = true;

	CUresult result = instantiate(graph, variant);

	if (result) {
		destroy(variant);
		return result;
	}
	variant->context = placement_context(placement, &graph->origin, &variant->layout);
	LL_PREPEND(graph->made, variant);
	graph->current = variant;
	return CUDA_SUCCESS;
}

static bool own_suits(const struct graph *graph, const struct placement *placement)
{
	if (graph->own.outdated || placement->pace != PACE_NONE)
		return false;
	return graph->own_differs ? placement_equals(placement, &graph->own.placement)
	                          : placement_holds(placement, &graph->origin, &graph->source);
}

static bool reuse(struct graph *graph, const struct placement *placement)
{
	struct variant *variant = graph->made;

	while (variant && (variant->outdated || !placement_equals(&variant->placement, placement)))
		variant = variant->next;
	if (variant) {
		LL_DELETE(graph->made, variant);
		LL_PREPEND(graph->made, variant);
	} else if (own_suits(graph, placement)) {
		variant = &graph->own;
		variant->placement = *placement;
	}
	graph->current = variant ?: graph->current;
	return variant;
}

static SLOW_PATH void report(const struct graph *graph, const char *reason, bool should_move)
{
	struct device *device = graph->origin.device;
	uint64_t key = 2 * (uintptr_t)reason + should_move;

	if (log_first("fixed_graph", key))
		log_finding("fixed_graph", key,
		            LOG_FIELDS(LOG_NUMBER("gpu", device->ordinal),
		                       LOG_NUMBER("nodes", graph->own.layout.count),
		                       LOG_TEXT("reason", reason)),
		            "a CUDA graph on GPU %d %s, as it cannot be made again (%s)",
		            device->ordinal,
		            should_move ? "keeps its earlier SMs"
		                        : "gives way to urgent work only between launches",
		            reason);
}

static CUresult find_or_make(struct graph *graph, const struct placement *placement)
{
	return reuse(graph, placement) ? CUDA_SUCCESS : make(graph, placement);
}

static bool should_move(const struct graph *graph, const struct placement *placement)
{
	const struct placement *now = &graph->current->placement;

	if (graph->current == &graph->own)
		return placement_moves(placement, graph->origin.device, graph->own.context);
	return now->merged != placement->merged || now->share != placement->share;
}

void variant_choose(struct graph *graph, const struct placement *placement)
{
	struct driver_scope scope = driver_enter(graph->origin.device->primary.real);
	struct placement unpaced = *placement;
	CUresult result = graph->obstacle ? CUDA_SUCCESS : find_or_make(graph, placement);
	const char *reason = result ? driver_error_name(result) : graph->obstacle;

	unpaced.pace = PACE_NONE;
	if (result && placement->pace != PACE_NONE)
		find_or_make(graph, &unpaced);
	if (reason && (should_move(graph, placement) || placement->pace != PACE_NONE))
		report(graph, reason, should_move(graph, placement));
	graph->placed = *placement;
	graph->is_placed = true;
	variants_sweep(graph);
	driver_leave(scope);
}

void variants_outdate(struct graph *graph)
{
	graph->own.outdated = graph->current != &graph->own;
	for (struct variant *variant = graph->made; variant; variant = variant->next)
		variant->outdated = variant != graph->current;
	variants_sweep(graph);
}

/* The driver frees one that is still running only when it ends. */
void variants_sweep(struct graph *graph)
{
	unsigned kept = 0;
	bool is_timed = false;

	for (struct variant **link = &graph->made, *variant; (variant = *link);) {
		enum pace pace = variant->placement.pace;

		if (variant == graph->current || variant == graph->launched ||
		    (!variant->outdated && kept < VARIANTS_KEPT &&
		     !pacing_has_passed(graph->pacing, pace))) {
			kept++;
			is_timed |= pace == PACE_TIMED;
			link = &variant->next;
		} else {
			*link = variant->next;
			destroy(variant);
		}
	}
	if (!is_timed)
		pacing_tidy(graph->pacing);
}

void variants_destroy(struct graph *graph)
{
	struct variant *variant;
	struct variant *next;

	LL_FOREACH_SAFE(graph->made, variant, next)
		destroy(variant);
}
