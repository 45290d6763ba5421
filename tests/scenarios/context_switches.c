/*
 * Work follows the caller's merged context, and keeps its order when the caller switches.
 */
#include "tests/scenarios/common/scenario.h"

#include <dlfcn.h>

#define SMALL 16
#define LARGE 40

static CUcontext primary, small, large;

static void open_contexts(void)
{
	primary = gpu_open(0);
	small = gpu_context(0, SMALL);
	CHECK(cuCtxPopCurrent(nullptr));
	large = gpu_context(0, LARGE);
	CHECK(cuCtxPopCurrent(nullptr));
}

static void use(CUcontext context)
{
	CHECK(cuCtxSetCurrent(context));
}

static void expect_stream_follows(CUstream stream)
{
	use(small);
	EXPECT_EQ(sms_seen(stream), SMALL);
	use(large);
	EXPECT_EQ(sms_seen(stream), LARGE);
	use(primary);
	EXPECT_EQ(sms_seen(stream), shown_sms());
}

TEST(every_stream_follows_the_callers_context, SHARES)
{
	gpu_open(0);
	CUstream made_early = gpu_stream(CU_STREAM_NON_BLOCKING);

	open_contexts();
	expect_stream_follows(nullptr);
	expect_stream_follows(CU_STREAM_PER_THREAD);
	expect_stream_follows(made_early);
	expect_stream_follows(gpu_stream(CU_STREAM_DEFAULT));
}

static void expect_order_kept(CUstream stream)
{
	CUcontext route[] = {primary, small, large, primary};
	trail_t *trail = trail_new();

	for (int i = 0; i < 4; i++) {
		use(route[i]);
		trail_append(trail, 2, stream);
		trail_append(trail, 1, stream);
	}
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*trail, 21212121);
}

static void expect_order_kept_on_every_stream(void)
{
	open_contexts();
	expect_order_kept(nullptr);
	expect_order_kept(CU_STREAM_PER_THREAD);
	expect_order_kept(gpu_stream(CU_STREAM_DEFAULT));
	expect_order_kept(gpu_stream(CU_STREAM_NON_BLOCKING));
}

TEST_OF(work_is_ordered_across_a_switch, expect_order_kept_on_every_stream, SHARES)
TEST_OF(work_is_ordered_across_a_switch_in_a_cap, expect_order_kept_on_every_stream,
        .env = "CUSHION_SMS=64")

TEST(work_queued_before_the_first_merge_is_waited_for)
{
	gpu_open(0);
	trail_t *on_default = trail_new();
	trail_t *on_stream = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	trail_append(on_default, 1, nullptr);
	trail_append(on_stream, 1, stream);
	gpu_context(0, SMALL);
	trail_append(on_default, 2, nullptr);
	trail_append(on_stream, 2, stream);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*on_default, 12);
	EXPECT_EQ(*on_stream, 12);
}

TEST(waits_after_a_switch_cover_the_work_before_it, SHARES)
{
	open_contexts();
	trail_t *trail = trail_new();
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	use(small);
	trail_append(trail, 1, nullptr);
	use(large);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 1);

	trail_append(trail, 1, nullptr);
	use(small);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 11);

	CHECK(kernel_launch(call_spin_write(word, 5, SLOW), nullptr));
	use(primary);
	EXPECT_EQ(gpu_read(word), 5);
}

TEST(modules_and_events_are_valid_in_every_context, SHARES)
{
	open_contexts();
	use(small);
	struct sm_record *record = record_new();
	CUfunction function = kernel_function(KERNEL_RECORD_SMS);
	CUevent event = gpu_event();

	CHECK(cuEventRecord(event, nullptr));
	use(large);
	CHECK(kernel_launch_function(function, record_call(record), nullptr));
	CHECK(cuEventRecord(event, nullptr));
	CHECK(cuEventSynchronize(event));
	EXPECT_EQ(sm_record_count(record), LARGE);
}

TEST(stream_outlives_a_context_that_it_ran_in, SHARES)
{
	open_contexts();
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(cuCtxPushCurrent(small));
	trail_append(trail, 1, stream);
	CHECK(cuCtxDestroy(small));
	trail_append(trail, 2, stream);
	EXPECT_EQ(sms_seen(stream), shown_sms());
	EXPECT_EQ(*trail, 12);
}

TEST(capture_survives_a_switch, SHARES)
{
	open_contexts();
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	use(small);
	capture_begin(stream);
	trail_append(trail, 1, stream);
	use(large);
	trail_append(trail, 2, stream);
	CHECK(cuGraphLaunch(instantiate(capture_end(stream)), stream));
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*trail, 12);
}

static CUgraphExec capture_in_passing_context(trail_t *trail, CUstream stream)
{
	CUcontext passing = gpu_context(0, SMALL);
	CUgraphExec graph = gpu_capture(trail_call(trail, 2), stream);

	CHECK(cuCtxDestroy(passing));
	return graph;
}

TEST(graph_outlives_a_context_that_its_stream_ran_in)
{
	gpu_open(0);
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUgraphExec graphs[3];

	for (int i = 0; i < 3; i++)
		graphs[i] = capture_in_passing_context(trail, stream);
	for (int i = 0; i < 3; i++)
		CHECK(cuGraphLaunch(graphs[i], stream));
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*trail, 222);
	if (test_on_simulator())
		EXPECT_EQ(sim_live(SIM_GREEN_CONTEXT), 1);
}

static void wait_in_small(void *rendezvous)
{
	use(small);
	rendezvous_wait(rendezvous, nullptr);
}

static void signal_in_large(void *rendezvous)
{
	use(large);
	rendezvous_signal(rendezvous, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
}

TEST(threads_in_different_contexts_run_side_by_side, SHARES)
{
	open_contexts();
	struct rendezvous rendezvous = rendezvous_new();

	run_on_thread(wait_in_small, &rendezvous);
	run_on_thread(signal_in_large, &rendezvous);
	CHECK(cuCtxSynchronize_v2(small));
	EXPECT(rendezvous_met(&rendezvous));
}

static void append_in_small(void *trail)
{
	use(small);
	trail_append(trail, 1, nullptr);
	EXPECT(!test_on_simulator() || sim_sm_count(sim_last_launch()) == SMALL);
}

static void append_in_large(void *trail)
{
	use(large);
	trail_append(trail, 2, nullptr);
	EXPECT_EQ(sms_seen(nullptr), LARGE);
}

/* Any library will do under the name of PyTorch's allocator, even one loaded after the contexts. */
TEST(threads_share_one_default_stream_once_a_framework_pools_memory)
{
	open_contexts();
	trail_t *trail = trail_new();

	output_of("cp '%s/tests/scenarios/programs/libinterposer.so' libc10_cuda.so",
	          test_build_folder());
	EXPECT(dlopen("./libc10_cuda.so", RTLD_NOW | RTLD_LOCAL));
	gpu_alloc(4096);
	run_on_thread(append_in_small, (void *)trail);
	run_on_thread(append_in_large, (void *)trail);
	EXPECT_EQ(*trail, 12);
	EXPECT_EQ(log_count("one_default_stream", "PyTorch"), 1);
}

struct backward {
	CUstream stream;
	trail_t *trail;
	unsigned sms;
};

/* Like a thread of PyTorch's autograd, it gets the primary context from the runtime. */
static void run_backward(void *argument)
{
	struct backward *backward = argument;

	EXPECT(!gpu_current());
	gpu_open(0);
	trail_append(backward->trail, 2, backward->stream);
	backward->sms = sms_seen(backward->stream);
}

static unsigned sms_of_backward_after(CUcontext context, CUstream stream)
{
	struct backward backward = {.stream = stream, .trail = trail_new()};

	use(context);
	trail_append(backward.trail, 1, stream);
	run_on_thread(run_backward, &backward);
	EXPECT_EQ(*backward.trail, 12);
	return backward.sms;
}

TEST(thread_that_never_chose_follows_the_streams_latest_work, SHARES)
{
	open_contexts();
	CUstream pool = gpu_stream(CU_STREAM_NON_BLOCKING);

	EXPECT_EQ(sms_of_backward_after(small, nullptr), SMALL);
	EXPECT_EQ(sms_of_backward_after(large, nullptr), LARGE);
	EXPECT_EQ(sms_of_backward_after(small, pool), SMALL);
	EXPECT_EQ(sms_of_backward_after(primary, nullptr), shown_sms());
}
