/* The shape of graphs: nodes, edges and copies. */
#include "tests/sim/graph.h"

#include <utlist.h>

static unsigned visits;

unsigned graph_new_visit(void)
{
	return ++visits;
}

struct node_list node_list_of(const CUgraphNode *nodes, size_t count)
{
	return (struct node_list){keep_copy(nodes, count * sizeof(*nodes)), count};
}

struct node_list node_list_with(struct node_list list, CUgraphNode node)
{
	CUgraphNode *longer = keep((list.count + 1) * sizeof(*longer));

	for (size_t i = 0; i < list.count; i++)
		if ((longer[i] = list.nodes[i]) == node)
			return list;
	longer[list.count] = node;
	return (struct node_list){longer, list.count + 1};
}

struct node_list node_list_union(struct node_list first, struct node_list second)
{
	for (size_t i = 0; i < second.count; i++)
		first = node_list_with(first, second.nodes[i]);
	return first;
}

static void mark_with_ancestors(struct node_list list, unsigned visit)
{
	for (size_t i = 0; i < list.count; i++) {
		if (list.nodes[i]->visit != visit) {
			list.nodes[i]->visit = visit;
			mark_with_ancestors(list.nodes[i]->dependencies, visit);
		}
	}
}

bool node_list_follows(struct node_list later, struct node_list earlier)
{
	unsigned visit = graph_new_visit();

	mark_with_ancestors(later, visit);
	for (size_t i = 0; i < earlier.count; i++)
		if (earlier.nodes[i]->visit != visit)
			return false;
	return true;
}

CUresult graph_check(CUgraph graph)
{
	REQUIRE(graph, INVALID_VALUE);
	return graph->object.kind == OBJECT_INNER_GRAPH ? CUDA_SUCCESS
	                                                : object_check(graph, SIM_GRAPH);
}

CUgraphNode graph_add(CUgraph graph, struct task task, struct node_list dependencies)
{
	CUgraphNode node = keep(sizeof(*node));

	*node = (struct CUgraphNode_st){.task = task, .graph = graph, .dependencies = dependencies};
	DL_APPEND(graph->nodes, node);
	return node;
}

CUgraph graph_copy(CUgraph graph, int kind)
{
	CUgraph copy = object_new(kind, sizeof(*copy), nullptr);

	user_objects_share(copy, graph);
	for (CUgraphNode node = graph->nodes; node; node = node->next) {
		node->copy = graph_add(copy, node->task, (struct node_list){});
		node->copy->original = node;
		if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
			node->copy->task.child = graph_copy(node->task.child, OBJECT_INNER_GRAPH);
	}
	for (CUgraphNode node = graph->nodes; node; node = node->next)
		for (size_t i = 0; i < node->dependencies.count; i++)
			node->copy->dependencies = node_list_with(
				node->copy->dependencies, node->dependencies.nodes[i]->copy);
	return copy;
}

CUgraphNode graph_find_copy(CUgraph copy, CUgraphNode original)
{
	CUgraphNode found = nullptr;

	for (CUgraphNode node = copy->nodes; node && !found; node = node->next) {
		if (node->original == original)
			found = node;
		else if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
			found = graph_find_copy(node->task.child, original);
	}
	return found;
}

CUresult impl_cuGraphCreate(CUgraph *graph, unsigned flags)
{
	REQUIRE(graph && !flags, INVALID_VALUE);
	*graph = object_new(SIM_GRAPH, sizeof(**graph), nullptr);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphDestroy(CUgraph graph)
{
	REQUIRE(graph, INVALID_VALUE);
	TRY(object_destroy(graph, SIM_GRAPH));
	user_objects_release(graph);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphClone(CUgraph *clone, CUgraph graph)
{
	TRY(graph_check(graph));
	for (CUgraphNode node = graph->nodes; node; node = node->next)
		REQUIRE(node->task.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
		                node->task.type != CU_GRAPH_NODE_TYPE_MEM_FREE,
		        NOT_SUPPORTED);
	*clone = graph_copy(graph, SIM_GRAPH);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
	TRY(graph_check(clone));
	*node = graph_find_copy(clone, original);
	REQUIRE(*node, INVALID_VALUE);
	return CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph graph, bool roots_only, CUgraphNode *nodes, size_t *count)
{
	size_t found = 0;

	TRY(graph_check(graph));
	REQUIRE(count, INVALID_VALUE);
	for (CUgraphNode node = graph->nodes; node && (!nodes || found < *count);
	     node = node->next) {
		if (roots_only && node->dependencies.count)
			continue;
		if (nodes)
			nodes[found] = node;
		found++;
	}
	*count = found;
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	return list_nodes(graph, false, nodes, count);
}

CUresult impl_cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	return list_nodes(graph, true, nodes, count);
}

CUresult impl_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                     size_t count)
{
	TRY(graph_check(graph));
	for (size_t i = 0; i < count; i++) {
		REQUIRE(from[i]->graph == graph && to[i]->graph == graph, INVALID_VALUE);
		REQUIRE(!node_list_follows(node_list_of(&from[i], 1), node_list_of(&to[i], 1)),
		        INVALID_VALUE);
		to[i]->dependencies = node_list_with(to[i]->dependencies, from[i]);
	}
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                        const CUgraphNode *to,
                                        [[maybe_unused]] const CUgraphEdgeData *edges, size_t count)
{
	return impl_cuGraphAddDependencies(graph, from, to, count);
}

/* Every edge is a full one. */
CUresult impl_cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *from,
                                            CUgraphEdgeData *edges, size_t *count)
{
	REQUIRE(node && count && (!from || *count), INVALID_VALUE);
	TRY(graph_check(node->graph));
	if (!from || *count > node->dependencies.count)
		*count = node->dependencies.count;
	for (size_t i = 0; from && i < *count; i++) {
		from[i] = node->dependencies.nodes[i];
		if (edges)
			edges[i] = (CUgraphEdgeData){};
	}
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                           const CUgraphNode *to,
                                           [[maybe_unused]] const CUgraphEdgeData *edges,
                                           size_t count)
{
	TRY(graph_check(graph));
	for (size_t i = 0; i < count; i++) {
		struct node_list all = to[i]->dependencies, rest = {};

		for (size_t j = 0; j < all.count; j++)
			if (all.nodes[j] != from[i])
				rest = node_list_with(rest, all.nodes[j]);
		REQUIRE(to[i]->graph == graph && rest.count < all.count, INVALID_VALUE);
		to[i]->dependencies = rest;
	}
	return CUDA_SUCCESS;
}
