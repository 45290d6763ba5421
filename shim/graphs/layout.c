#include "shim/graphs/layout.h"

#include "shim/driver.h"

#include <stdlib.h>

struct layout_key {
	CUgraphNode handle;
	unsigned number;
};

/* One graph's own nodes while they are being sorted. A key's number counts unlisted dependents. */
struct level {
	size_t count;
	CUgraphNode *order;
	struct layout_key *keys;
	struct edges edges;
};

static int compare_keys(const void *first, const void *second)
{
	uintptr_t one = (uintptr_t)((const struct layout_key *)first)->handle;
	uintptr_t other = (uintptr_t)((const struct layout_key *)second)->handle;

	return (one > other) - (one < other);
}

static struct layout_key *find_key(struct layout_key *keys, size_t count, CUgraphNode node)
{
	return bsearch(&(struct layout_key){.handle = node}, keys, count, sizeof(*keys),
	               compare_keys);
}

void edges_free(struct edges *edges)
{
	free(edges->from);
	free(edges->data);
}

CUresult edges_read(struct edges *edges, CUgraphNode node)
{
	for (size_t capacity = edges->capacity ?: 4;; capacity *= 2) {
		if (capacity > edges->capacity) {
			edges_free(edges);
			*edges = (struct edges){.from = calloc(capacity, sizeof(CUgraphNode)),
			                        .data = calloc(capacity, sizeof(*edges->data))};
			if (!edges->from || !edges->data)
				return CUDA_ERROR_OUT_OF_MEMORY;
		}
		edges->count = edges->capacity = capacity;

		CUresult result = driver.cuGraphNodeGetDependencies_v2(node, edges->from,
		                                                       edges->data, &edges->count);

		if (result || edges->count < capacity)
			return result;
	}
}

static unsigned *dependents_of(struct level *level, CUgraphNode node)
{
	return &find_key(level->keys, level->count, node)->number;
}

static CUresult count_dependents(struct level *level)
{
	CUresult result = CUDA_SUCCESS;

	for (size_t i = 0; i < level->count; i++)
		level->keys[i] = (struct layout_key){.handle = level->order[i]};
	qsort(level->keys, level->count, sizeof(*level->keys), compare_keys);
	for (size_t i = 0; !result && i < level->count; i++) {
		result = edges_read(&level->edges, level->order[i]);
		for (size_t j = 0; !result && j < level->edges.count; j++)
			++*dependents_of(level, level->edges.from[j]);
	}
	return result;
}

static CUresult sort_backwards(struct level *level)
{
	CUresult result = CUDA_SUCCESS;
	size_t listed = 0;

	for (size_t i = 0; i < level->count; i++)
		if (!*dependents_of(level, level->order[i]))
			level->order[listed++] = level->order[i];
	for (size_t i = 0; !result && i < listed; i++) {
		result = edges_read(&level->edges, level->order[i]);
		for (size_t j = 0; !result && j < level->edges.count; j++)
			if (!--*dependents_of(level, level->edges.from[j]))
				level->order[listed++] = level->edges.from[j];
	}
	/* A graph with a cycle can be built, though not instantiated. */
	return result ?: listed < level->count ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static CUresult read_level(struct level *level, CUgraph graph)
{
	CUresult result = driver.cuGraphGetNodes(graph, nullptr, &level->count);

	if (result || !level->count)
		return result;
	level->order = calloc(level->count, sizeof(CUgraphNode));
	level->keys = calloc(level->count, sizeof(*level->keys));
	if (!level->order || !level->keys)
		return CUDA_ERROR_OUT_OF_MEMORY;
	return driver.cuGraphGetNodes(graph, level->order, &level->count)
	               ?: count_dependents(level) ?: sort_backwards(level);
}

static CUresult reserve(struct layout *layout, size_t count)
{
	struct layout_node *nodes = reallocarray(layout->nodes, count ?: 1, sizeof(*nodes));

	layout->nodes = nodes ?: layout->nodes;
	return nodes ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level per child graph. */
static CUresult append(struct layout *layout, CUgraph graph, size_t *total)
{
	struct level level = {};
	CUresult result = read_level(&level, graph);

	result = result ?: reserve(layout, *total += level.count);
	while (!result && level.count--) {
		struct layout_node node = {.handle = level.order[level.count]};
		unsigned index = layout->count++;
		CUgraph child;

		result = driver.cuGraphNodeGetType(node.handle, &node.type);
		if (!result && node.type == CU_GRAPH_NODE_TYPE_GRAPH)
			result = driver.cuGraphChildGraphNodeGetGraph(node.handle, &child)
			                 ?: append(layout, child, total);
		node.nested = layout->count - index - 1;
		layout->nodes[index] = node;
	}
	free(level.order);
	free(level.keys);
	edges_free(&level.edges);
	return result;
}

CUresult layout_read(struct layout *layout, CUgraph graph)
{
	size_t total = 0;

	*layout = (struct layout){.graph = graph};
	return append(layout, graph, &total);
}

CUresult layout_clone(struct layout *layout, CUgraph graph)
{
	CUgraph clone;

	*layout = (struct layout){};
	return driver.cuGraphClone(&clone, graph) ?: layout_read(layout, clone);
}

void layout_free(struct layout *layout)
{
	free(layout->nodes);
	free(layout->keys);
	*layout = (struct layout){};
}

void layout_destroy(struct layout *layout)
{
	if (layout->graph)
		driver.cuGraphDestroy(layout->graph);
	layout_free(layout);
}

unsigned layout_find(struct layout *layout, CUgraphNode node)
{
	if (!layout->keys && layout->count) {
		layout->keys = calloc(layout->count, sizeof(*layout->keys));
		for (unsigned i = 0; layout->keys && i < layout->count; i++)
			layout->keys[i] = (struct layout_key){layout->nodes[i].handle, i};
		if (layout->keys)
			qsort(layout->keys, layout->count, sizeof(*layout->keys), compare_keys);
	}

	struct layout_key *key =
		layout->keys ? find_key(layout->keys, layout->count, node) : nullptr;

	return key ? key->number : LAYOUT_NONE;
}
