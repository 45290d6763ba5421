/*
 * Every kind of update to an executable graph holds, whether it comes before a move, after one, or
 * between a change and the launch that follows it.
 */
#include "tests/scenarios/common/graphs.h"
#include "tests/scenarios/common/neighbour.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
	SET,
	COPY,
	KERNEL,
	CHILD,
	HOST,
	EVENT,
	RECORDER,
	NODES
};

/* A graph with a node of each kind, each of which leaves its own word. */
static struct {
	CUstream stream;
	struct sm_record *record;
	uint32_t *words;
	/* Word i holds i. */
	CUdeviceptr numbers;
	CUevent event;
	CUgraphExec exec;
	CUgraphNode nodes[NODES];
	uint32_t expected[EVENT];
	uint32_t last;
} scene;

#define VALUES 256

static void write_from_host(void *value)
{
	scene.words[HOST] = (uintptr_t)value;
}

static CUDA_HOST_NODE_PARAMS host_params(uint32_t value)
{
	return (CUDA_HOST_NODE_PARAMS){write_from_host, (void *)(uintptr_t)value};
}

static CUDA_MEMSET_NODE_PARAMS set_params(uint32_t value)
{
	return (CUDA_MEMSET_NODE_PARAMS){gpu_address(&scene.words[SET]), 0, value, 4, 1, 1};
}

static CUDA_MEMCPY3D copy_params(uint32_t value)
{
	return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
	                       .srcDevice = scene.numbers + sizeof(value) * value,
	                       .dstMemoryType = CU_MEMORYTYPE_HOST,
	                       .dstHost = &scene.words[COPY],
	                       .WidthInBytes = 4,
	                       .Height = 1,
	                       .Depth = 1};
}

static struct kernel_call write_call(int word, uint32_t value)
{
	return call_spin_write(gpu_address(&scene.words[word]), value, MICROSECONDS(200));
}

static CUgraph child_graph(uint32_t value)
{
	struct kernel_call calls[] = {write_call(CHILD, 0), write_call(CHILD, value)};

	return capture_calls(calls, 2, scene.stream);
}

/* Two chains, which the last node joins. */
static CUgraph build(uint32_t value, CUgraphNode *nodes)
{
	struct kernel_call calls[] = {write_call(KERNEL, value), record_call(scene.record)};
	CUDA_KERNEL_NODE_PARAMS kernels[] = {kernel_node(&calls[0]), kernel_node(&calls[1])};
	CUDA_MEMSET_NODE_PARAMS set = set_params(value);
	CUDA_HOST_NODE_PARAMS host = host_params(value);
	CUDA_MEMCPY3D copy = copy_params(value);
	CUgraph graph;

	CHECK(cuGraphCreate(&graph, 0));
	CHECK(cuGraphAddMemsetNode(&nodes[SET], graph, nullptr, 0, &set, gpu_current()));
	CHECK(cuGraphAddMemcpyNode(&nodes[COPY], graph, nullptr, 0, &copy, gpu_current()));
	CHECK(cuGraphAddKernelNode(&nodes[KERNEL], graph, &nodes[SET], 1, &kernels[0]));
	CHECK(cuGraphAddChildGraphNode(&nodes[CHILD], graph, &nodes[COPY], 1, child_graph(value)));
	CHECK(cuGraphAddHostNode(&nodes[HOST], graph, &nodes[KERNEL], 1, &host));
	CHECK(cuGraphAddEventRecordNode(&nodes[EVENT], graph, &nodes[CHILD], 1, scene.event));
	CHECK(cuGraphAddKernelNode(&nodes[RECORDER], graph, &nodes[HOST], 2, &kernels[1]));
	for (int i = 0; i < EVENT; i++)
		scene.expected[i] = value;
	return graph;
}

static void update_set(uint32_t value)
{
	CUDA_MEMSET_NODE_PARAMS set = set_params(scene.expected[SET] = value);

	CHECK(cuGraphExecMemsetNodeSetParams(scene.exec, scene.nodes[SET], &set, gpu_current()));
}

static void update_copy(uint32_t value)
{
	CUDA_MEMCPY3D copy = copy_params(scene.expected[COPY] = value);

	CHECK(cuGraphExecMemcpyNodeSetParams(scene.exec, scene.nodes[COPY], &copy, gpu_current()));
}

static void update_kernel(uint32_t value)
{
	struct kernel_call call = write_call(KERNEL, scene.expected[KERNEL] = value);
	CUDA_KERNEL_NODE_PARAMS params = kernel_node(&call);

	if (value % 2)
		params.func = kernel_function(call.kernel);
	CHECK(cuGraphExecKernelNodeSetParams(scene.exec, scene.nodes[KERNEL], &params));
}

static void update_child(uint32_t value)
{
	CHECK(cuGraphExecChildGraphNodeSetParams(scene.exec, scene.nodes[CHILD],
	                                         child_graph(scene.expected[CHILD] = value)));
}

static void update_inside_child(uint32_t value)
{
	struct kernel_call call = write_call(CHILD, scene.expected[CHILD] = value);
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL,
	                            .kernel = {nullptr, SHAPE(call), kernel_params(&call), nullptr,
	                                       kernel_handle(call.kernel), nullptr}};
	CUgraphNode inner[2];
	CUgraph child;

	CHECK(cuGraphChildGraphNodeGetGraph(scene.nodes[CHILD], &child));
	list_nodes(child, inner, 2);
	CHECK(cuGraphExecNodeSetParams(scene.exec, inner[1], &params));
}

static void update_host(uint32_t value)
{
	CUDA_HOST_NODE_PARAMS host = host_params(scene.expected[HOST] = value);

	CHECK(cuGraphExecHostNodeSetParams(scene.exec, scene.nodes[HOST], &host));
}

static void update_event(uint32_t)
{
	scene.event = gpu_event();
	CHECK(cuGraphExecEventRecordNodeSetEvent(scene.exec, scene.nodes[EVENT], scene.event));
}

static void update_enabled(uint32_t value)
{
	CHECK(cuGraphNodeSetEnabled(scene.exec, scene.nodes[KERNEL], value % 2));
}

static void update_whole(uint32_t value)
{
	CUgraphExecUpdateResultInfo outcome;
	CUgraphNode nodes[NODES];
	CUgraph graph = build(value, nodes);

	CHECK(cuGraphExecUpdate(scene.exec, graph, &outcome));
	CHECK(cuGraphDestroy(graph));
}

static void (*const updates[])(uint32_t value) = {update_whole,  update_set,   update_copy,
                                                  update_kernel, update_child, update_inside_child,
                                                  update_host,   update_event, update_enabled};

#define UPDATES (sizeof(updates) / sizeof(*updates))

static void open_scene(void)
{
	uint32_t numbers[VALUES];

	gpu_open(0);
	for (uint32_t i = 0; i < VALUES; i++)
		numbers[i] = i;
	scene.stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	scene.record = record_new();
	scene.words = gpu_alloc_host(sizeof(scene.expected));
	scene.numbers = gpu_alloc(sizeof(numbers));
	scene.event = gpu_event();
	CHECK(cuMemcpyHtoD(scene.numbers, numbers, sizeof(numbers)));
	CHECK(cuCtxSynchronize());
}

static void renew_graph(void)
{
	scene.exec = instantiate(build(scene.last = 1, scene.nodes));
}

static void expect_replay(unsigned sms)
{
	unsigned enabled;
	float milliseconds;

	EXPECT_EQ(replay_sms(scene.exec, scene.record, nullptr), sms);
	CHECK(cuGraphNodeGetEnabled(scene.exec, scene.nodes[KERNEL], &enabled));
	CHECK(cuEventElapsedTime(&milliseconds, scene.event, scene.event));
	for (int i = 0; i < EVENT; i++) {
		EXPECT_EQ(scene.words[i], i == KERNEL && !enabled ? 0 : scene.expected[i]);
		scene.words[i] = 0;
	}
}

static void update_across_moves(void (*update)(uint32_t value))
{
	update(++scene.last);
	live_set("SMS=16");
	update(++scene.last);
	expect_replay(16);
	update(++scene.last);
	expect_replay(16);
	live_set("SMS=64");
	expect_replay(64);
	live_set("SMS=32");
	update(++scene.last);
	expect_replay(32);
	update(++scene.last);
	expect_replay(32);
}

static void update_in_every_way(void)
{
	for (unsigned i = 0; i < UPDATES; i++) {
		renew_graph();
		update_across_moves(updates[i]);
	}
	renew_graph();
	for (unsigned i = 0; i < 2 * UPDATES; i++)
		update_across_moves(updates[i % UPDATES]);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

TEST_MOVED(updates_move_with_the_graph)
{
	open_scene();
	update_in_every_way();
}

static void be_urgent(void)
{
	setenv("CUSHION_PRIORITY", "urgent", true);
}

TEST(updates_hold_in_a_graph_that_waits_at_the_gate,
     .env = "CUSHION_SMS=32 CUSHION_MIN_SMS=16 CUSHION_PRIORITY=background")
{
	struct neighbour urgent = neighbour_start(nullptr, be_urgent);

	EXPECT(neighbour_sms(&urgent));
	open_scene();
	update_in_every_way();
	if (test_on_simulator())
		EXPECT(sim_wait_count() > 300);
}

TEST(a_disabled_node_stays_disabled_and_a_refused_update_changes_nothing, RESIZABLE)
{
	CUgraphExecUpdateResultInfo outcome;
	CUDA_HOST_NODE_PARAMS host = host_params(9);
	unsigned enabled;

	open_scene();
	renew_graph();
	update_enabled(0);
	live_set("SMS=16");
	expect_replay(16);
	CHECK(cuGraphNodeGetEnabled(scene.exec, scene.nodes[KERNEL], &enabled));
	EXPECT(!enabled);
	EXPECT_RESULT(cuGraphExecUpdate(scene.exec, child_graph(9), &outcome),
	              CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
	EXPECT_EQ(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
	EXPECT_RESULT(cuGraphExecHostNodeSetParams(scene.exec, scene.nodes[SET], &host),
	              CUDA_ERROR_INVALID_VALUE);
	live_set("SMS=64");
	CHECK(cuGraphUpload(scene.exec, nullptr));
	expect_replay(64);
}

static void note_release(void *released)
{
	*(atomic_bool *)released = true;
}

TEST(user_objects_last_as_long_as_the_executable_graph, RESIZABLE)
{
	static atomic_bool released;
	CUuserObject object;

	open_scene();
	CUgraph graph = build(1, scene.nodes);

	CHECK(cuUserObjectCreate(&object, &released, note_release, 1,
	                         CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
	CHECK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
	scene.exec = instantiate_and_destroy(graph);
	live_set("SMS=16");
	EXPECT_EQ(replay_sms(scene.exec, scene.record, nullptr), 16);
	EXPECT(!released);
	CHECK(cuGraphExecDestroy(scene.exec));
	AWAIT(released);
}
