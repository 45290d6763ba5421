#include "shim/recorder/graphs.h"

#include "shim/code/kernel.h"
#include "shim/driver.h"
#include "shim/recorder/life.h"
#include "shim/recorder/names.h"

#include <stdlib.h>

#define DIFFERENT_KERNELS_MAX 512

struct contents {
	struct ring_name name;
	const struct kernel *kernels[DIFFERENT_KERNELS_MAX];
	uint32_t kernel_names[DIFFERENT_KERNELS_MAX];
};

static struct table subjects;

static void add_kernel(struct contents *contents, CUgraphNode node)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params = {};
	struct ring_name *name = &contents->name;

	if (driver_has(cuGraphKernelNodeGetParams_v2))
		driver.cuGraphKernelNodeGetParams_v2(node, &params);
	else
		driver.cuGraphKernelNodeGetParams(node, (CUDA_KERNEL_NODE_PARAMS_v1 *)&params);

	const struct kernel *kernel = kernel_of((CUfunction)params.kern ?: params.func);
	unsigned i = 0;

	name->node_count++;
	name->is_collective |= kernel && kernel->is_collective;
	while (i < name->kernel_count && contents->kernels[i] != kernel)
		i++;
	if (kernel && i == name->kernel_count && i < DIFFERENT_KERNELS_MAX) {
		contents->kernels[i] = kernel;
		contents->kernel_names[i] = names_add_name(kernel->symbol, nullptr, false);
		name->kernel_count++;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): one level per child graph. */
static void add_graph(struct contents *contents, CUgraph graph)
{
	size_t count = 0;
	CUgraphNode *nodes = driver.cuGraphGetNodes(graph, nullptr, &count) || !count
	                             ? nullptr
	                             : calloc(count, sizeof(*nodes));

	if (!nodes || driver.cuGraphGetNodes(graph, nodes, &count))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
		CUgraph child;

		driver.cuGraphNodeGetType(nodes[i], &type);
		if (type == CU_GRAPH_NODE_TYPE_KERNEL)
			add_kernel(contents, nodes[i]);
		else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
		         !driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child))
			add_graph(contents, child);
	}
	free(nodes);
}

static void describe(struct subject *subject, struct contents *contents, CUgraph graph)
{
	struct ring_name *name = &contents->name;
	struct driver_scope scope = driver_enter(nullptr);

	add_graph(contents, graph);
	driver_leave(scope);
	name->kernels = names_add(contents->kernel_names, name->kernel_count * sizeof(uint32_t));
	subject_publish(subject, &(struct subject){.name = names_add(name, sizeof(*name)),
	                                           .is_risky = name->is_collective});
}

void recorder_note_graph(CUgraphExec executable, CUgraph graph)
{
	struct contents *contents = calloc(1, sizeof(*contents));
	struct subject *subject = calloc(1, sizeof(*subject));

	recorder_forget_graph(executable);
	if (contents && subject && recorder_start() && table_put(&subjects, executable, subject))
		describe(subject, contents, graph);
	else
		free(subject);
	free(contents);
}

void recorder_forget_graph(CUgraphExec executable)
{
	if (executable)
		free(table_take(&subjects, executable));
}

struct subject *subject_of_graph(CUgraphExec executable)
{
	static struct subject unknown = {.function = "cuGraphLaunch"};

	return table_find(&subjects, executable) ?: &unknown;
}
