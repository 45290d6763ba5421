/*
 * Beside an urgent tenant, a background graph waits between its nodes, and only as often as needed.
 */
#include "tests/scenarios/common/holds.h"

#define NODES 60
#define SIMULATED .env = BACKGROUND, .needs = NEEDS_SIMULATOR

static CUdeviceptr word;
static CUgraphExec exec;

static struct rival *meet_an_urgent_tenant(void)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	word = gpu_alloc(4);
	rival_do(urgent, rival_do_nothing);
	time_kernel();
	return urgent;
}

/* Each node adds 1 to the word. */
static CUgraph chain(unsigned count, uint64_t node_ns)
{
	struct kernel_call calls[NODES];

	for (unsigned i = 0; i < count; i++)
		calls[i] = call_update(word, 1, 1, node_ns);
	return capture_calls(calls, count, gpu_stream(CU_STREAM_NON_BLOCKING));
}

/* Leaves out the one before the graph. */
static unsigned waits_inside(void)
{
	unsigned before = sim_wait_count();

	CHECK(cuGraphLaunch(exec, nullptr));
	return sim_wait_count() - before - (sim_wait_count() > before);
}

static unsigned settled_waits(CUgraph graph)
{
	exec = instantiate_and_destroy(graph);
	waits_inside();
	CHECK(cuCtxSynchronize());
	return waits_inside();
}

TEST(waits_are_spaced_by_the_time_that_nodes_take, SIMULATED)
{
	meet_an_urgent_tenant();
	EXPECT_EQ(settled_waits(chain(NODES, MILLISECONDS(1))), NODES - 1);
	EXPECT_EQ(settled_waits(chain(NODES, 0)), 0);

	unsigned waits = settled_waits(chain(NODES, MICROSECONDS(40)));

	EXPECT(waits >= NODES / 15 && waits <= NODES / 3);
	EXPECT_EQ(gpu_read(word), 6 * NODES);
}

TEST(every_node_waits_until_the_times_are_known, SIMULATED)
{
	meet_an_urgent_tenant();
	struct rendezvous delay = rendezvous_new();

	exec = instantiate(chain(NODES, 0));
	rendezvous_wait(&delay, nullptr);
	EXPECT_EQ(waits_inside(), NODES - 1);
	EXPECT_EQ(waits_inside(), NODES - 1);
	rendezvous_signal(&delay, gpu_stream(CU_STREAM_NON_BLOCKING));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(waits_inside(), 0);
	EXPECT_EQ(sim_live(SIM_GRAPH_EXEC), 1);
	EXPECT(sim_live(SIM_EVENT) < NODES / 2);
}

TEST(child_graphs_and_branches_get_waits_too, SIMULATED)
{
	CUgraphNode nodes[2];
	CUgraph graph;

	meet_an_urgent_tenant();
	CHECK(cuGraphCreate(&graph, 0));
	for (int i = 0; i < 2; i++) {
		word = gpu_alloc(4);
		CHECK(cuGraphAddChildGraphNode(&nodes[i], graph, nullptr, 0,
		                               chain(10, MILLISECONDS(1))));
	}
	CHECK(cuGraphAddChildGraphNode(&nodes[0], graph, nodes, 2, chain(10, 0)));
	EXPECT_EQ(settled_waits(graph), 9 + 9 + 1);
}

TEST(the_plain_graph_returns_when_the_urgent_tenant_has_gone, SIMULATED)
{
	struct rival *urgent = meet_an_urgent_tenant();

	EXPECT_EQ(settled_waits(chain(10, MILLISECONDS(1))), 9);
	rival_kill(urgent);
	AWAIT(!cuCtxSynchronize() && !waits_inside());
}

/* With one hold only, the graph would take 70 ms and then its own 60, or twice that in turns. */
TEST(a_running_graph_is_held_again_and_again, .env = BACKGROUND, .needs = NEEDS_REAL_GPU)
{
	struct rival *urgent = meet_an_urgent_tenant();

	exec = instantiate(chain(NODES, MILLISECONDS(1)));
	time_graph(exec);
	rival_do(urgent, rival_get_busy);
	EXPECT(time_graph(exec) > MILLISECONDS(280));
	urgent->release = 1;
	EXPECT_EQ(gpu_read(word), 2 * NODES);
}
