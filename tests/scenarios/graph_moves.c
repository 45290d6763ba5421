/*
 * A graph that was instantiated earlier follows a live change, or a launch in a merged context.
 */
#include "tests/scenarios/common/graphs.h"

#include <pthread.h>
#include <stdatomic.h>

#define GPU_SMS 132

static void expect_moves(CUgraphExec exec, struct sm_record *record)
{
	static const unsigned sizes[] = {16, 64, GPU_SMS, 32, 16};

	for (int i = 0; i < 5; i++) {
		live_set("SMS=%u", sizes[i]);
		EXPECT_EQ(replay_sms(exec, record, nullptr), sizes[i]);
	}
}

TEST_MOVED(every_kind_of_kernel_node_moves)
{
	launcher *launchers[] = {kernel_launch, launch_from_module, launch_with_extra};
	CUgraphNode node;
	CUgraph outer;

	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct sm_record *record = record_new();
	struct kernel_call call = record_call(record);
	CUgraphExec execs[4];

	for (int i = 0; i < 3; i++) {
		capture_begin(stream);
		CHECK(launchers[i](call, stream));
		execs[i] = instantiate_and_destroy(capture_end(stream));
	}
	CHECK(cuGraphCreate(&outer, 0));
	CHECK(cuGraphAddChildGraphNode(&node, outer, nullptr, 0, capture_calls(&call, 1, stream)));
	execs[3] = instantiate_and_destroy(outer);
	for (int i = 0; i < 4; i++)
		expect_moves(execs[i], record);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

TEST_MOVED(launches_of_one_graph_never_overlap)
{
	static const char *const changes[] = {"SMS=16", "SMS=64", "SMS=16", "PRIORITY=urgent"};

	gpu_open(0);
	trail_t *trail = trail_new();
	CUgraphExec exec = gpu_capture(trail_call(trail, 1), gpu_stream(CU_STREAM_NON_BLOCKING));

	for (int i = 0; i <= 4; i++) {
		if (i)
			live_set("%s", changes[i - 1]);
		CHECK(cuGraphLaunch(exec, gpu_stream(CU_STREAM_NON_BLOCKING)));
	}
	CHECK(cuGraphExecDestroy(exec));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 11111);
}

TEST(a_move_does_not_wait_for_running_work, RESIZABLE)
{
	gpu_open(0);
	struct rendezvous rendezvous = rendezvous_new();
	CUstream waiter = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream other = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUgraphExec exec = gpu_capture(call_spin_write(gpu_address(rendezvous.words), 1, 0), other);

	rendezvous_wait(&rendezvous, waiter);
	live_set("SMS=64");
	CHECK(cuGraphLaunch(exec, other));
	rendezvous.signal = test_on_simulator() ? sim_last_launch() : nullptr;
	CHECK(cuStreamSynchronize(other));
	CHECK(cuCtxSynchronize());
	EXPECT(rendezvous_met(&rendezvous));
}

TEST(a_node_that_no_longer_fits_runs_wider, .env = "CUSHION_SMS=64 CUSHION_MIN_SMS=16")
{
	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct barrier_state *barrier = gpu_alloc_host(sizeof(*barrier));
	struct sm_record *record = record_new();

	capture_begin(stream);
	CHECK(launch_cooperatively(call_grid_barrier(gpu_address(barrier), 100, MILLISECONDS(2000)),
	                           stream));
	CHECK(kernel_launch(record_call(record), stream));
	CUgraphExec exec = instantiate(capture_end(stream));

	live_set("SMS=16");
	EXPECT_EQ(replay_sms(exec, record, stream), 16);
	EXPECT(barrier->arrived == 100 && !barrier->timed_out);
	EXPECT_EQ(log_count("wide_launch", nullptr), 1);
}

static void expect_to_stay(CUgraphExec exec, struct sm_record *record, const char *reason)
{
	live_set("SMS=32");
	EXPECT_EQ(replay_sms(exec, record, nullptr), 32);
	EXPECT_EQ(log_count("fixed_graph", reason), 0);
	for (unsigned sms = 16; sms <= 24; sms += 8) {
		live_set("SMS=%u", sms);
		EXPECT_EQ(replay_sms(exec, record, nullptr), 32);
	}
	EXPECT_EQ(log_count("fixed_graph", reason), 1);
	live_set("SMS=32");
}

TEST(a_graph_that_cannot_be_made_again_stays_and_is_reported_once, RESIZABLE)
{
	CUdeviceptr scratch;
	CUgraphExec exec;
	CUgraphNode nodes[2];

	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct sm_record *record = record_new();
	struct kernel_call call = record_call(record);

	capture_begin(stream);
	CHECK(cuMemAllocAsync(&scratch, 256, stream));
	CHECK(kernel_launch(call, stream));
	CHECK(cuMemFreeAsync(scratch, stream));
	expect_to_stay(instantiate(capture_end(stream)), record, "allocation");

	CHECK(cuGraphInstantiate(&exec, capture_calls(&call, 1, stream),
	                         CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH));
	expect_to_stay(exec, record, "from the device");

	scratch = gpu_alloc(4 << 20);
	capture_begin(stream);
	CHECK(cuMemsetD32Async(scratch, 0, 1, stream));
	CHECK(kernel_launch(call, stream));
	CUgraph graph = capture_end(stream);

	exec = instantiate(graph);
	list_nodes(graph, nodes, 2);
	CHECK(cuGraphNodeSetEnabled(exec, nodes[0], 0));
	CHECK(cuMemFree(scratch));
	expect_to_stay(exec, record, "CUDA_ERROR_INVALID_VALUE");
	EXPECT_EQ(stderr_count("keeps its earlier SMs"), 3);
}

TEST(a_failure_to_move_leaves_the_graph_working, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	struct sm_record *record = record_new();
	CUgraphExec exec = gpu_capture(record_call(record), gpu_stream(CU_STREAM_DEFAULT));

	live_set("SMS=16");
	sim_fail_next("cuGraphInstantiateWithFlags", CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT_EQ(replay_sms(exec, record, nullptr), 32);
	EXPECT_EQ(log_count("fixed_graph", "OUT_OF_MEMORY"), 1);
	live_set("SMS=24");
	EXPECT_EQ(replay_sms(exec, record, nullptr), 24);
}

TEST(a_graph_runs_in_the_merged_context_that_launches_it)
{
	CUcontext primary = gpu_open(0);
	struct sm_record *record = record_new();
	CUgraphExec early = gpu_capture(record_call(record), gpu_stream(CU_STREAM_DEFAULT));
	CUcontext small = gpu_context(0, 16);
	CUgraphExec late = gpu_capture(record_call(record), gpu_stream(CU_STREAM_DEFAULT));
	CUcontext large = gpu_context(0, 40);

	EXPECT_EQ(replay_sms(early, record, nullptr), 40);
	EXPECT_EQ(replay_sms(late, record, nullptr), 40);
	CHECK(cuCtxSetCurrent(small));
	EXPECT_EQ(replay_sms(early, record, nullptr), 16);
	CHECK(cuCtxSetCurrent(primary));
	EXPECT_EQ(replay_sms(early, record, nullptr), GPU_SMS);
	EXPECT_EQ(replay_sms(late, record, nullptr), 16);

	/* Both outlive the contexts that they were made for and last ran in. */
	CHECK(cuCtxSetCurrent(large));
	EXPECT_EQ(replay_sms(early, record, nullptr), 40);
	CHECK(cuCtxSetCurrent(primary));
	CHECK(cuCtxDestroy(large));
	CHECK(cuCtxDestroy(small));
	EXPECT_EQ(replay_sms(early, record, nullptr), GPU_SMS);
	gpu_context(0, 24);
	EXPECT_EQ(replay_sms(late, record, nullptr), 24);
	CHECK(cuGraphExecDestroy(early));
	CHECK(cuGraphExecDestroy(late));
}

TEST(nodes_spread_over_contexts_stay_apart)
{
	struct sm_record *records[2];
	CUgraphNode node;
	CUgraph graph;

	gpu_open(0);
	CHECK(cuGraphCreate(&graph, 0));
	for (unsigned i = 0; i < 2; i++) {
		gpu_context(0, 16 + 24 * i);
		records[i] = record_new();
		struct kernel_call call = record_call(records[i]);
		CUDA_KERNEL_NODE_PARAMS params = kernel_node(&call);

		CHECK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &params));
	}
	EXPECT_EQ(replay_sms(instantiate(graph), records[1], nullptr), 40);
	EXPECT_EQ(sm_record_count(records[0]), 16);
}

static int priority_of_launch(CUgraphExec exec)
{
	CHECK(cuGraphLaunch(exec, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	return sim_last_launch()->priority;
}

TEST(a_graph_has_the_priority_of_its_tenant, .needs = NEEDS_SIMULATOR)
{
	static const char *const priorities[] = {"normal", "urgent", "background"};
	struct kernel_call call = call_empty();
	CUgraphExec exec;

	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	for (int i = 0; i < 6; i++) {
		live_set("PRIORITY=%s", priorities[i / 2]);
		CHECK(cuGraphInstantiate(&exec, capture_calls(&call, 1, stream),
		                         i % 2 ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY
		                               : 0));
		for (int now = 0; now < 3; now++) {
			live_set("PRIORITY=%s", priorities[now]);
			CHECK(kernel_launch(call, nullptr));
			int eager = sim_last_launch()->priority;

			EXPECT_EQ(eager < 0, now == 1);
			EXPECT_EQ(priority_of_launch(exec), eager);
		}
	}
}

TEST(variants_are_few_and_end_with_the_graph, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	struct sm_record *record = record_new();
	CUgraphExec exec = gpu_capture(record_call(record), gpu_stream(CU_STREAM_DEFAULT));

	EXPECT_EQ(replay_sms(exec, record, nullptr), 32);
	EXPECT_EQ(sim_live(SIM_GRAPH_EXEC), 1);
	for (unsigned i = 0; i < 24; i++) {
		live_set("SMS=%u", 16 + i % 12 * 8);
		EXPECT_EQ(replay_sms(exec, record, nullptr), 16 + i % 12 * 8);
		EXPECT(sim_live(SIM_GRAPH_EXEC) <= 5);
	}
	CHECK(cuGraphExecDestroy(exec));
	EXPECT_EQ(sim_live(SIM_GRAPH_EXEC) + sim_live(SIM_GRAPH), 0);

	exec = gpu_capture(record_call(record), gpu_stream(CU_STREAM_DEFAULT));
	expect_moves(exec, record);
	CHECK(cuDevicePrimaryCtxReset(0));
	EXPECT_EQ(sim_live(SIM_GRAPH), 0);
}

static CUgraphExec shared_exec;
static atomic_bool stop;

static void *keep_launching(void *context)
{
	uintptr_t count = 0;

	CHECK(cuCtxSetCurrent(context));
	for (CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING); !stop || !count; count++) {
		CHECK(cuGraphLaunch(shared_exec, stream));
		if (count % 4 == 0)
			CHECK(cuStreamSynchronize(stream));
	}
	return (void *)count;
}

TEST(threads_launch_one_graph_while_it_moves, RESIZABLE)
{
	CUcontext context = gpu_open(0);
	CUdeviceptr word = gpu_alloc(4);
	pthread_t threads[2];
	uintptr_t total = 0;
	void *count;

	shared_exec = gpu_capture(call_update(word, 1, 1, MICROSECONDS(20)),
	                          gpu_stream(CU_STREAM_DEFAULT));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(pthread_create(&threads[i], nullptr, keep_launching, context), 0);
	for (int i = 0; i < 20; i++)
		live_set("SMS=%d", 16 + i % 6 * 8);
	stop = true;
	for (int i = 0; i < 2; i++) {
		pthread_join(threads[i], &count);
		total += (uintptr_t)count;
	}
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(gpu_read(word), total);
}
