/*
 * Keeps the clone that variants are made from.
 *
 * Cloning costs half as much as instantiating, and several times as much as an update. A program
 * that does either at every step would feel that, for a clone that only a later change of policy
 * could need. So such clones have a budget.
 */
#include "shim/device.h"
#include "shim/graphs/variant.h"
#include "shim/helper.h"
#include "shim/partitions/grant.h"
#include "shim/process.h"

#include <sys/param.h>

/* Enough for the graphs that a large server makes when it starts; and then one part in 200. */
#define BUDGET_BURST_NS 250000000ULL
#define BUDGET_PARTS 200

/* When the time spent on clones will have been earned. Threads that race lose a little of it. */
static atomic_ullong earned_at;

static bool can_lose_sms(struct device *device)
{
	return process_policy.partition_count || device_shown_sms(device) < grant_sms(device);
}

static bool is_needed(struct device *device)
{
	return can_lose_sms(device) || device->merged_count ||
	       device->priority == POLICY_PRIORITY_BACKGROUND;
}

void source_lose(struct graph *graph, const char *obstacle)
{
	layout_destroy(&graph->source);
	graph->obstacle = obstacle;
}

void source_take(struct graph *graph, CUgraph given)
{
	uint64_t start = helper_now();
	bool needed = is_needed(graph->origin.device);

	/* With no source, the current variant may have been all that could be had. */
	graph->is_placed &= !graph->obstacle;
	graph->origin.priority = graph->origin.device->priority;
	if (!needed && earned_at > start + BUDGET_BURST_NS * BUDGET_PARTS) {
		source_lose(graph, "the program makes or updates graphs too often to keep copies");
		return;
	}
	source_lose(graph, nullptr);
	if (graph->origin.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
		source_lose(graph, "it is launched from the device");
	else if (layout_clone(&graph->source, given))
		source_lose(graph, "it has allocation, conditional or device-updatable nodes");
	if (!needed)
		earned_at = MAX(earned_at, start) + (helper_now() - start) * BUDGET_PARTS;
}
