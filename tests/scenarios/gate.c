/*
 * Background work waits while urgent work is queued, and only then.
 */
#include "tests/scenarios/common/holds.h"
#include "tests/scenarios/common/neighbour.h"

#include <stdlib.h>

#define TABLE " CUSHION_PARTITIONS=serve:32,train:rest CUSHION_PARTITION=train"

static CUgraphExec exec;
static CUdeviceptr word;

static uint64_t time_replay(void)
{
	return time_graph(exec);
}

static uint64_t time_copy(void)
{
	uint64_t start = now_ns();

	gpu_read(word);
	return now_ns() - start;
}

static void get_busy_with_a_graph(struct rival *self)
{
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(cuGraphLaunch(gpu_capture(rival_busy_call(self), stream), stream));
}

static void get_busy_on_one_of_two_streams(struct rival *self)
{
	CHECK(kernel_launch(rival_busy_call(self), gpu_stream(CU_STREAM_NON_BLOCKING)));
	time_kernel();
}

static void get_busy_in_own_context(struct rival *self)
{
	gpu_context(0, 0);
	rival_get_busy(self);
}

static void choose_partition(void)
{
	if (getenv("CUSHION_PARTITION"))
		setenv("CUSHION_PARTITION", "serve", true);
}

/* The urgent tenant never waits for its work, so its keeper has to notice the end. */
static void background_waits_for_urgent_work(void)
{
	rival_task *ways[] = {get_busy_with_a_graph, get_busy_on_one_of_two_streams,
	                      get_busy_in_own_context};
	struct rival *urgent = rival_start("urgent", choose_partition);

	gpu_open(0);
	word = gpu_alloc(4);
	exec = gpu_capture(call_empty(), gpu_stream(CU_STREAM_DEFAULT));
	rival_do(urgent, rival_get_busy);
	expect_held(nullptr);
	expect_held_in(time_replay);
	expect_held_in(time_copy);
	for (int i = 0; i < 3; i++) {
		urgent->release = 1;
		expect_free(nullptr);
		rival_do(urgent, ways[i]);
		expect_held(nullptr);
	}
	urgent->release = 1;
	expect_free(nullptr);
}

TEST_OF(background_waits_on_a_whole_gpu, background_waits_for_urgent_work, .env = BACKGROUND)
TEST_OF(background_waits_in_partitions, background_waits_for_urgent_work, .env = BACKGROUND TABLE)
TEST_OF(background_waits_under_mps, background_waits_for_urgent_work, .env = BACKGROUND TABLE,
        .needs = NEEDS_MPS)

TEST(every_background_tenant_waits_for_every_urgent_one, .env = BACKGROUND)
{
	struct rival *urgent[] = {rival_start("urgent", nullptr), rival_start("urgent", nullptr)};
	struct rival *latecomer = rival_start("normal", nullptr);

	gpu_open(0);
	rival_do(urgent[1], rival_do_nothing);
	rival_do(latecomer, rival_do_nothing);
	rival_do(urgent[0], rival_get_busy);
	EXPECT(!*live_ask(latecomer->pid, "PRIORITY=background"));
	rival_do(latecomer, expect_held);
	rival_do(urgent[1], rival_get_busy);
	urgent[0]->release = 1;
	rival_do(urgent[0], expect_free);
	expect_held(nullptr);
	rival_do(latecomer, expect_held);
	urgent[1]->release = 1;
	expect_free(nullptr);
	rival_do(latecomer, expect_free);
}

static void queue_more(struct rival *)
{
	CHECK(kernel_launch(call_empty(), nullptr));
}

/* Until a GPU has had a background tenant, an urgent one does not track its work. */
TEST(the_first_background_tenant_waits_from_the_next_urgent_launch, .env = BACKGROUND,
     .needs = NEEDS_SIMULATOR)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	rival_do(urgent, rival_get_busy);
	gpu_open(0);
	rival_do(urgent, queue_more);
	expect_held(nullptr);
}

/* One endless request, with a gap after each kernel. */
static void launch_slowly(struct rival *self)
{
	for (; !self->stop; self->rounds++) {
		CHECK(kernel_launch(call_empty(), nullptr));
		for (uint64_t start = now_ns(); now_ns() - start < MICROSECONDS(50);)
			continue;
	}
}

static uint64_t time_brief_kernel(void)
{
	return time_call(call_spin_write(word, 1, MICROSECONDS(160)));
}

static uint64_t time_long_kernel(void)
{
	struct kernel_call call = call_spin_write(word, 1, MICROSECONDS(600));

	/* Timings are kept by kernel and grid. */
	call.blocks = 2;
	return time_call(call);
}

TEST(only_brief_kernels_run_in_the_gaps_of_a_request,
     .env = BACKGROUND " SIM_KEEPS_UP=1 SIM_HOST_TIME=0", .needs = NEEDS_MPS)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	word = gpu_alloc(4);
	rival_begin(urgent, launch_slowly);
	AWAIT(urgent->rounds);
	expect_held_in(time_long_kernel);
	expect_free_in(time_brief_kernel);
	urgent->stop = true;
	rival_finish(urgent);
	rival_do(urgent, rival_get_busy);
	expect_held_in(time_brief_kernel);
	urgent->release = 1;
}

static long total_held_ms(void)
{
	char *second;
	long first = strtol(ps_column("held_ms"), &second, 10);

	return first + strtol(second, nullptr, 10);
}

TEST(ps_shows_the_time_held, .env = BACKGROUND)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	rival_do(urgent, rival_do_nothing);
	expect_free(nullptr);
	EXPECT_EQ(total_held_ms(), 0);
	rival_do(urgent, rival_get_busy);
	expect_held(nullptr);
	AWAIT(total_held_ms() >= 80);
	urgent->release = 1;
}

static void get_busy_and_wait(struct rival *self)
{
	rival_get_busy(self);
	self->rounds++;
	CHECK(cuCtxSynchronize());
}

TEST(urgent_work_that_needs_background_work_ends, .env = BACKGROUND)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	CUdeviceptr flag = rival_flag(urgent);

	rival_begin(urgent, get_busy_and_wait);
	AWAIT(urgent->rounds);
	CHECK(kernel_launch(call_spin_write(flag, 7, 0), nullptr));
	CHECK(cuCtxSynchronize());
	rival_finish(urgent);
	EXPECT_EQ(urgent->seen, 7);
}

TEST(a_change_of_priority_takes_effect_on_both_sides, .needs = NEEDS_SIMULATOR)
{
	struct rival *rival = rival_start("normal", nullptr);

	gpu_open(0);
	rival_do(rival, rival_do_nothing);
	live_set("PRIORITY=background");
	EXPECT(!*live_ask(rival->pid, "PRIORITY=urgent"));
	rival_do(rival, rival_get_busy);
	expect_held(nullptr);
	live_set("PRIORITY=normal");
	expect_free(nullptr);
	live_set("PRIORITY=background");
	expect_held(nullptr);
	EXPECT(!*live_ask(rival->pid, "PRIORITY=normal"));
	expect_free(nullptr);
}

TEST(nothing_waits_without_an_urgent_tenant, .env = BACKGROUND, .needs = NEEDS_SIMULATOR)
{
	struct kernel_call calls[] = {call_empty(), call_empty()};
	struct rival *normal = rival_start("normal", nullptr);

	gpu_open(0);
	rival_do(normal, rival_get_busy);
	exec = instantiate(capture_calls(calls, 2, gpu_stream(CU_STREAM_DEFAULT)));
	for (int i = 0; i < 100; i++) {
		time_kernel();
		time_replay();
	}
	EXPECT_EQ(sim_wait_count(), 0);
	EXPECT_EQ(sim_live(SIM_GRAPH_EXEC), 1);
}

static void capture_for_a_while(struct rival *self)
{
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUgraphNode node;

	CHECK(kernel_launch(call_empty(), stream));
	capture_begin(stream);
	CHECK(kernel_launch(call_empty(), stream));
	self->rounds++;
	AWAIT(self->stop);
	list_nodes(capture_end(stream), &node, 1);
}

TEST(capture_is_left_alone_on_both_sides, .env = BACKGROUND)
{
	struct kernel_call calls[] = {call_empty(), call_empty(), call_empty()};
	struct rival *urgent = rival_start("urgent", nullptr);
	CUgraphNode nodes[4];
	size_t count = 4;

	gpu_open(0);
	rival_begin(urgent, capture_for_a_while);
	AWAIT(urgent->rounds);
	expect_free(nullptr);
	urgent->stop = true;
	rival_finish(urgent);
	rival_do(urgent, rival_get_busy);
	CHECK(cuGraphGetNodes(capture_calls(calls, 3, gpu_stream(CU_STREAM_DEFAULT)), nodes,
	                      &count));
	EXPECT_EQ(count, 3);
	urgent->release = 1;
}

TEST(the_gate_works_again_after_a_reset, .env = BACKGROUND, .needs = NEEDS_SIMULATOR)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	rival_do(urgent, rival_get_busy);
	expect_held(nullptr);
	CHECK(cuDevicePrimaryCtxReset(0));
	gpu_open(0);
	expect_held(nullptr);
}

TEST(tenants_in_other_pid_namespaces_meet, .env = BACKGROUND, .needs = NEEDS_SIMULATOR,
     .before = skip_without_containers)
{
	struct rival *urgent = rival_start("urgent", enter_container);

	gpu_open(0);
	rival_do(urgent, rival_get_busy);
	expect_held(nullptr);
	urgent->release = 1;
	expect_free(nullptr);
}

static void block_the_run_folder(void)
{
	test_write_file("run", "");
}

static void expect_a_clear_error(void)
{
	EXPECT_EQ(stderr_count("CUSHION_PRIORITY cannot be applied: cannot use the folder"), 1);
}

static void open_the_gpu(void)
{
	gpu_open(0);
}

#define STOPS                                                                                      \
	.status = 125, .before = block_the_run_folder, .after = expect_a_clear_error,              \
	.needs = NEEDS_SIMULATOR

TEST_OF(an_unusable_run_folder_stops_an_urgent_tenant, open_the_gpu,
        .env = "CUSHION_PRIORITY=urgent", STOPS)
TEST_OF(an_unusable_run_folder_stops_a_background_tenant, open_the_gpu, .env = BACKGROUND, STOPS)
