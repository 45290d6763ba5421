/*
 * Kernel nodes that a program builds or updates by hand stay on the granted SMs.
 */
#include "tests/scenarios/common/scenario.h"

struct built {
	struct sm_record *record;
	struct kernel_call call;
	CUDA_KERNEL_NODE_PARAMS params;
	CUgraph graph;
	CUgraphNode node;
};

/* Describes a new recording kernel, by its CUkernel or by a module's function. */
static void describe(struct built *built, bool from_module)
{
	built->record = record_new();
	built->call = record_call(built->record);
	built->params = kernel_node(&built->call);
	if (from_module) {
		built->params.kern = nullptr;
		built->params.func = kernel_function(built->call.kernel);
	}
}

static void build(struct built *built, bool from_module)
{
	describe(built, from_module);
	CHECK(cuGraphCreate(&built->graph, 0));
	CHECK(cuGraphAddKernelNode(&built->node, built->graph, nullptr, 0, &built->params));
}

static unsigned sms_of(CUgraphExec exec, const struct built *built)
{
	CHECK(cuGraphLaunch(exec, nullptr));
	return record_take(built->record, nullptr);
}

TEST_CONFINED(added_node_is_confined)
{
	struct built built;

	scenario_open();
	for (int from_module = 0; from_module < 2; from_module++) {
		build(&built, from_module);
		EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
	}
}

TEST_CONFINED(node_that_names_its_context_is_confined)
{
	CUcontext context = scenario_open();
	struct built built;

	build(&built, false);
	built.params.ctx = context;
	CHECK(cuGraphKernelNodeSetParams(built.node, &built.params));
	EXPECT(built.params.ctx == context);
	EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
}

TEST_CONFINED(changed_node_is_confined)
{
	struct built built;

	scenario_open();
	for (int from_module = 0; from_module < 2; from_module++) {
		build(&built, from_module);
		CUgraphExec exec = instantiate(built.graph);

		describe(&built, from_module);
		CHECK(cuGraphExecKernelNodeSetParams(exec, built.node, &built.params));
		EXPECT_EQ(sms_of(exec, &built), CAP);
		describe(&built, from_module);
		CHECK(cuGraphKernelNodeSetParams(built.node, &built.params));
		EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
	}
}

static CUgraphNodeParams generic_params(struct built *built)
{
	CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL};

	describe(built, false);
	params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3){
		nullptr, SHAPE(built->call), built->params.kernelParams,
		nullptr, built->params.kern, nullptr};
	return params;
}

TEST_CONFINED(node_made_by_the_generic_calls_is_confined)
{
	struct built built;

	scenario_open();
	CUgraphNodeParams params = generic_params(&built);

	CHECK(cuGraphCreate(&built.graph, 0));
	CHECK(cuGraphAddNode(&built.node, built.graph, nullptr, nullptr, 0, &params));
	CUgraphExec exec = instantiate(built.graph);

	EXPECT_EQ(sms_of(exec, &built), CAP);
	params = generic_params(&built);
	CHECK(cuGraphExecNodeSetParams(exec, built.node, &params));
	EXPECT_EQ(sms_of(exec, &built), CAP);
	params = generic_params(&built);
	CHECK(cuGraphNodeSetParams(built.node, &params));
	EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
}

TEST(node_made_by_the_calls_of_cuda_13_4_is_confined, IN_A_CAP, .needs = NEEDS_SIMULATOR)
{
	struct built built;

	scenario_open();
	CUgraphNodeParams params = generic_params(&built);

	CHECK(cuGraphCreate(&built.graph, 0));
	CHECK(cuGraphAddNode_v3(&built.node, built.graph, nullptr, nullptr, 0, &params));
	EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
	params = generic_params(&built);
	CHECK(cuGraphNodeSetParams_v2(built.node, &params));
	EXPECT_EQ(sms_of(instantiate(built.graph), &built), CAP);
}

TEST_CONFINED(captured_node_can_be_read_and_written_back)
{
	struct built built;
	size_t count = 1;

	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	describe(&built, false);
	capture_begin(stream);
	CHECK(kernel_launch(built.call, stream));
	built.graph = capture_end(stream);
	CUgraphExec exec = instantiate(built.graph);

	describe(&built, false);
	CHECK(cuGraphGetNodes(built.graph, &built.node, &count));
	CHECK(cuGraphKernelNodeGetParams(built.node, &built.params));
	built.params.kernelParams = kernel_params(&built.call);
	CHECK(cuGraphExecKernelNodeSetParams(exec, built.node, &built.params));
	EXPECT_EQ(sms_of(exec, &built), CAP);
}

TEST_CONFINED(captured_graph_is_updated_from_a_built_one)
{
	CUgraphExecUpdateResultInfo outcome;
	struct built built;

	scenario_open();
	CUgraphExec exec = gpu_capture(record_call(record_new()), gpu_stream(CU_STREAM_DEFAULT));

	build(&built, false);
	CHECK(cuGraphExecUpdate(exec, built.graph, &outcome));
	EXPECT_EQ(sms_of(exec, &built), CAP);
}

TEST_CONFINED(cloned_and_nested_graphs_are_confined)
{
	CUgraph clone, parent;
	CUgraphNode child;
	struct built built;

	scenario_open();
	build(&built, false);
	CHECK(cuGraphClone(&clone, built.graph));
	CHECK(cuGraphCreate(&parent, 0));
	CHECK(cuGraphAddChildGraphNode(&child, parent, nullptr, 0, clone));
	EXPECT_EQ(sms_of(instantiate(parent), &built), CAP);
}
