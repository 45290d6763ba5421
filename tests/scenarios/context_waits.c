/*
 * Calls that wait for a whole context also wait for graphs, which the driver forgets on a
 * partition.
 */
#include "tests/scenarios/common/scenario.h"

static trail_t *start_slow_graph(CUstream stream)
{
	trail_t *trail = trail_new();

	CHECK(cuGraphLaunch(gpu_capture(trail_call(trail, 1), gpu_stream(CU_STREAM_NON_BLOCKING)),
	                    stream));
	return trail;
}

#define EXPECT_WAITS(stream, call)                                                                 \
	do {                                                                                       \
		trail_t *trail = start_slow_graph(stream);                                         \
		CHECK(call);                                                                       \
		EXPECT_EQ(*trail, 1);                                                              \
	} while (0)

TEST_UNCHANGED(synchronize_waits_for_a_graph_on_any_stream)
{
	CUcontext context = scenario_open();

	EXPECT_WAITS(nullptr, cuCtxSynchronize());
	EXPECT_WAITS(CU_STREAM_PER_THREAD, cuCtxSynchronize());
	EXPECT_WAITS(gpu_stream(CU_STREAM_NON_BLOCKING), cuCtxSynchronize());
	EXPECT_WAITS(gpu_stream(CU_STREAM_NON_BLOCKING), cuCtxSynchronize_v2(context));
	EXPECT_WAITS(gpu_stream(CU_STREAM_NON_BLOCKING), cuCtxSynchronize_v2(nullptr));
}

static CUresult destroy_and_synchronize(CUstream stream)
{
	CHECK(cuStreamDestroy(stream));
	return cuCtxSynchronize();
}

TEST_UNCHANGED(synchronize_waits_for_a_graph_whose_stream_is_gone)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	EXPECT_WAITS(stream, destroy_and_synchronize(stream));
}

TEST_UNCHANGED(free_waits_for_a_graph)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr device = gpu_alloc(4096);
	void *host = gpu_alloc_host(4096);

	EXPECT_WAITS(stream, cuMemFree(device));
	EXPECT_WAITS(stream, cuMemFreeHost(host));
}

TEST_CONFINED(unload_waits_for_a_graph)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUmodule module = kernel_module(KERNEL_EMPTY);
	CUlibrary library;

	CHECK(cuLibraryLoadData(&library, kernel_ptx(KERNEL_EMPTY), nullptr, nullptr, 0, nullptr,
	                        nullptr, 0));
	EXPECT_WAITS(stream, cuModuleUnload(module));
	EXPECT_WAITS(stream, cuLibraryUnload(library));
}

TEST_UNCHANGED(context_events_cover_graphs_and_later_work)
{
	CUcontext context = scenario_open();
	CUstream later = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUevent event = gpu_event();
	trail_t *trail = start_slow_graph(gpu_stream(CU_STREAM_NON_BLOCKING));

	CHECK(cuCtxRecordEvent(context, event));
	CHECK(cuCtxWaitEvent(context, event));
	trail_append(trail, 2, later);
	CHECK(cuStreamSynchronize(later));
	EXPECT_EQ(*trail, 12);
}

TEST(destroying_a_merged_context_waits_for_its_graph)
{
	gpu_open(0);
	trail_t *trail = trail_new();
	CUcontext context = gpu_context(0, CAP);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(cuGraphLaunch(gpu_capture(trail_call(trail, 1), stream), stream));
	CHECK(cuCtxDestroy(context));
	EXPECT_EQ(*trail, 1);
}
