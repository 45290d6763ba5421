#include "shim/graphs/pacing.h"

#include "shim/driver.h"
#include "shim/gate/gate.h"

#include <stdlib.h>
#include <sys/param.h>

/* What the event and the wait before a node add to its measured time. */
#define TIMING_OVERHEAD_NS 5000
#define NODE_MIN_NS 1500
#define NODE_MAX_MS 100

struct step {
	CUevent start;
	/* For a graph: recorded after its last nodes. */
	CUevent end;
	/* The first event after it: a dependent's `start`, or its graph's `end`. */
	CUevent until;
	unsigned ns;
	/* While waits are placed: the work since the last wait, up to this node's end. */
	uint64_t queued;
};

struct pacing {
	enum pace pace;
	CUstreamBatchMemOpParams wait;
	/* The SMs that it was timed on. */
	unsigned sms;
	/* The whole graph comes first, and then its nodes by number. */
	unsigned count;
	struct step steps[];
};

struct pacer {
	struct pacing *pacing;
	enum pace pace;
	unsigned sms;
	CUcontext context;
	struct layout *layout;
	/* Those of the layout's nodes. */
	struct step *steps;
	struct edges edges;
};

static void read_times(struct pacing *pacing)
{
	struct step *whole = pacing->steps;
	uint64_t total = 0;

	if (driver.cuEventQuery(whole->end) == CUDA_ERROR_NOT_READY)
		return;
	for (struct step *step = whole + 1; step <= whole + pacing->count; step++) {
		float milliseconds;

		if (driver.cuEventElapsedTime(&milliseconds, step->start, step->until))
			milliseconds = NODE_MAX_MS;
		step->ns = (unsigned)MAX(MIN(milliseconds, NODE_MAX_MS) * 1e6F - TIMING_OVERHEAD_NS,
		                         NODE_MIN_NS);
		total += step->ns;
	}
	pacing->pace = total > GATE_SPACING_NS ? PACE_SPACED : PACE_NONE;
}

enum pace pacing_choose(struct pacing **pacing, struct device *device, unsigned count, unsigned sms)
{
	CUstreamBatchMemOpParams wait;

	if (count < 2 || !gate_graph_wait(device, &wait))
		return PACE_NONE;
	if (!*pacing) {
		*pacing = calloc(1, sizeof(**pacing) + (count + 1) * sizeof(struct step));
		if (!*pacing)
			return PACE_NONE;
		**pacing = (struct pacing){PACE_TIMED, wait, sms, count};
	}
	if ((*pacing)->pace == PACE_EVERY_NODE) {
		struct driver_scope scope = driver_enter(nullptr);

		read_times(*pacing);
		driver_leave(scope);
	}
	return (*pacing)->pace;
}

void pacing_note_timed(struct pacing *pacing)
{
	if (pacing->pace == PACE_TIMED)
		pacing->pace = PACE_EVERY_NODE;
}

bool pacing_has_passed(const struct pacing *pacing, enum pace pace)
{
	return pace != PACE_NONE && (pace < pacing->pace || pacing->pace == PACE_NONE);
}

/* The new node follows `edges`, and then takes their place. */
static CUresult insert(struct edges *edges, CUgraph graph, CUgraphNodeParams params)
{
	CUgraphNode added;
	CUresult result = driver.cuGraphAddNode_v2(&added, graph, edges->from, nullptr,
	                                           edges->count, &params);

	edges->from[0] = result ? nullptr : added;
	edges->count = 1;
	return result;
}

static CUresult insert_event(struct edges *edges, CUgraph graph, CUevent *event)
{
	CUresult result = *event ? CUDA_SUCCESS : driver.cuEventCreate(event, CU_EVENT_DEFAULT);

	return result
	               ?: insert(edges, graph,
	                         (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
	                                             .eventRecord.event = *event});
}

static CUresult insert_wait(struct pacer *pacer, CUgraph graph)
{
	return insert(&pacer->edges, graph,
	              (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
	                                  .memOp = {pacer->context, 1, &pacer->pacing->wait, 0}});
}

/* An edge that let two kernels overlap becomes a full one, which CUDA always allows. */
static CUresult put_before(struct pacer *pacer, CUgraph graph, unsigned index, bool waits)
{
	struct edges *edges = &pacer->edges;
	CUgraphNode node = pacer->layout->nodes[index].handle;
	CUresult result = CUDA_SUCCESS;

	for (size_t i = 0; !result && i < edges->count; i++)
		result = driver.cuGraphRemoveDependencies_v2(graph, &edges->from[i], &node,
		                                             &edges->data[i], 1);
	if (!result && pacer->pace == PACE_TIMED)
		result = insert_event(edges, graph, &pacer->steps[index].start);
	if (!result && waits)
		result = insert_wait(pacer, graph);
	return result ?: driver.cuGraphAddDependencies_v2(graph, edges->from, &node, nullptr, 1);
}

static uint64_t expected_ns(const struct pacer *pacer, unsigned index)
{
	switch (pacer->layout->nodes[index].type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
	case CU_GRAPH_NODE_TYPE_MEMCPY:
	case CU_GRAPH_NODE_TYPE_MEMCPY_BATCH:
	case CU_GRAPH_NODE_TYPE_MEMSET:
	case CU_GRAPH_NODE_TYPE_GRAPH:
		if (pacer->pace != PACE_SPACED)
			return GATE_SPACING_NS + 1;
		return (uint64_t)pacer->steps[index].ns * MAX(pacer->pacing->sms, pacer->sms) /
		       pacer->sms;
	default:
		return 0;
	}
}

/* A graph's first nodes need no wait: there is one before the graph. */
static CUresult pace_node(struct pacer *pacer, CUgraph graph, unsigned index)
{
	struct edges *edges = &pacer->edges;
	struct step *step = &pacer->steps[index];
	uint64_t expected = expected_ns(pacer, index);
	uint64_t queued = 0;
	CUresult result = edges_read(edges, pacer->layout->nodes[index].handle);

	if (!result && pacer->pace == PACE_TIMED && !step->start)
		result = driver.cuEventCreate(&step->start, CU_EVENT_DEFAULT);
	for (size_t i = 0; !result && i < edges->count; i++) {
		unsigned earlier = layout_find(pacer->layout, edges->from[i]);

		if (earlier == LAYOUT_NONE)
			return CUDA_ERROR_OUT_OF_MEMORY;
		queued = MAX(queued, pacer->steps[earlier].queued);
		if (pacer->pace == PACE_TIMED && !pacer->steps[earlier].until)
			pacer->steps[earlier].until = step->start;
	}

	bool waits = queued && expected && queued + expected > GATE_SPACING_NS;

	step->queued = (waits ? 0 : queued) + expected;
	if (pacer->pace == PACE_TIMED)
		step->until = nullptr;
	return result || (!waits && pacer->pace != PACE_TIMED)
	               ? result
	               : put_before(pacer, graph, index, waits);
}

static CUresult time_end(struct pacer *pacer, CUgraph graph, unsigned first, unsigned end,
                         CUevent *event)
{
	const struct layout_node *nodes = pacer->layout->nodes;
	struct edges last = {.from = calloc((size_t)(end - first) + 1, sizeof(CUgraphNode))};

	for (unsigned i = first; last.from && i < end; i += 1 + nodes[i].nested)
		if (!pacer->steps[i].until)
			last.from[last.count++] = nodes[i].handle;

	CUresult result = last.from ? insert_event(&last, graph, event) : CUDA_ERROR_OUT_OF_MEMORY;

	for (unsigned i = first; i < end; i += 1 + nodes[i].nested)
		pacer->steps[i].until = pacer->steps[i].until ?: *event;
	edges_free(&last);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level per child graph. */
static CUresult pace_graph(struct pacer *pacer, CUgraph graph, unsigned first, unsigned end)
{
	const struct layout_node *nodes = pacer->layout->nodes;
	CUresult result = CUDA_SUCCESS;
	CUgraph child;

	for (unsigned i = first; !result && i < end; i += 1 + nodes[i].nested) {
		result = pace_node(pacer, graph, i);
		if (!result && nodes[i].nested)
			result =
				driver.cuGraphChildGraphNodeGetGraph(nodes[i].handle, &child)
					?: pace_graph(pacer, child, i + 1, i + 1 + nodes[i].nested);
	}
	/* The step before a graph's first is the graph's own. */
	return result || pacer->pace != PACE_TIMED || first == end
	               ? result
	               : time_end(pacer, graph, first, end, &(pacer->steps + first - 1)->end);
}

CUresult pacing_apply(struct pacing *pacing, enum pace pace, unsigned sms, CUcontext context,
                      struct layout *layout, unsigned parent)
{
	unsigned first = parent == LAYOUT_NONE ? 0 : parent + 1;

	if (pace == PACE_NONE)
		return CUDA_SUCCESS;

	struct pacer pacer = {pacing,  pace,   sms,
	                      context, layout, .steps = &pacing->steps[1 + first]};
	CUresult result = pace_graph(&pacer, layout->graph, 0, layout->count);

	edges_free(&pacer.edges);
	return result;
}

static void drop_event(CUevent *event)
{
	if (*event)
		driver.cuEventDestroy_v2(*event);
	*event = nullptr;
}

static void drop_events(struct pacing *pacing)
{
	for (unsigned i = 0; i <= pacing->count; i++) {
		drop_event(&pacing->steps[i].start);
		drop_event(&pacing->steps[i].end);
	}
}

void pacing_tidy(struct pacing *pacing)
{
	if (pacing && pacing->steps->end && pacing_has_passed(pacing, PACE_EVERY_NODE))
		drop_events(pacing);
}

void pacing_free(struct pacing *pacing)
{
	if (pacing)
		drop_events(pacing);
	free(pacing);
}
