/*
 * A live change moves later work to other SMs, and keeps every order that the program relies on.
 */
#include "tests/scenarios/common/live.h"

#include <pthread.h>
#include <stdatomic.h>

#define GPU_SMS 132
#define WORKERS 4

TEST_MOVED(every_kind_of_stream_follows_a_change)
{
	static const unsigned sizes[] = {16, 64, GPU_SMS, 32, 16};

	gpu_open(0);
	CUstream streams[] = {nullptr, CU_STREAM_PER_THREAD, gpu_stream(CU_STREAM_DEFAULT),
	                      gpu_stream(CU_STREAM_NON_BLOCKING)};

	for (int i = 0; i < 5; i++) {
		live_set("SMS=%u", sizes[i]);
		for (int j = 0; j < 4; j++)
			EXPECT_EQ(sms_seen(streams[j]), sizes[i]);
		EXPECT_EQ(shown_sms(), 16);
	}
	EXPECT_EQ(log_count("policy", nullptr), 5);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

/* Each test has only one first change, so the streams' work is all queued before it. */
TEST_MOVED(each_stream_keeps_its_order_across_moves)
{
	gpu_open(0);
	CUstream streams[] = {gpu_stream(CU_STREAM_NON_BLOCKING), gpu_stream(CU_STREAM_DEFAULT),
	                      CU_STREAM_PER_THREAD, nullptr};
	const char *changes[] = {"SMS=16", "SMS=all", "SMS=64\nPRIORITY=urgent",
	                         "PRIORITY=background"};
	trail_t *trails[4];

	for (int i = 0; i < 4; i++)
		trails[i] = trail_new();
	for (unsigned digit = 1; digit <= 5; digit++) {
		if (digit > 1)
			live_set("%s", changes[digit - 2]);
		for (int i = 0; i < 4; i++)
			trail_append(trails[i], digit, streams[i]);
	}
	CHECK(cuCtxSynchronize());
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(*trails[i], 12345);
}

static void expect_order_across_a_move(CUstream before, CUstream after)
{
	trail_t *trail = trail_new();

	trail_append(trail, 1, before);
	live_set("SMS=64");
	trail_append(trail, 2, after);
	live_set("SMS=all");
	trail_append(trail, 3, before);
	CHECK(cuStreamSynchronize(before));
	EXPECT_EQ(*trail, 123);
}

TEST_MOVED(default_stream_waits_for_a_blocking_one_across_a_move)
{
	gpu_open(0);
	expect_order_across_a_move(gpu_stream(CU_STREAM_DEFAULT), nullptr);
}

TEST_MOVED(blocking_stream_waits_for_the_default_one_across_a_move)
{
	gpu_open(0);
	expect_order_across_a_move(nullptr, gpu_stream(CU_STREAM_DEFAULT));
}

TEST_MOVED(waits_and_queries_cover_work_from_before_a_move)
{
	gpu_open(0);
	CUstream named = gpu_stream(CU_STREAM_NON_BLOCKING);
	trail_t *first = trail_new(), *second = trail_new(), *third = trail_new();

	trail_append(first, 1, named);
	trail_append(second, 1, CU_STREAM_PER_THREAD);
	trail_append(third, 1, gpu_stream(CU_STREAM_DEFAULT));
	live_set("SMS=64");
	CHECK(cuStreamSynchronize(named));
	EXPECT_EQ(*first, 1);
	AWAIT(cuStreamQuery(CU_STREAM_PER_THREAD) == CUDA_SUCCESS);
	EXPECT_EQ(*second, 1);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*third, 1);
}

/* The first kernel ends only once one launched after the change has run. */
TEST_MOVED(change_does_not_wait_for_running_work)
{
	gpu_open(0);
	CUstream first = gpu_stream(CU_STREAM_NON_BLOCKING),
		 second = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct rendezvous rendezvous = rendezvous_new();

	rendezvous_wait(&rendezvous, first);
	live_set("PRIORITY=background\nMEMORY=1G");
	live_set("SMS=64\nPRIORITY=urgent");
	rendezvous_signal(&rendezvous, second);
	CHECK(cuStreamSynchronize(second));
	CHECK(cuStreamSynchronize(first));
	EXPECT(rendezvous_met(&rendezvous));
}

static void write_table(void)
{
	test_write_file("gpu.env", "CUSHION_PARTITIONS=serve:32,train:rest\n");
}

TEST(moving_a_border_does_not_wait_for_running_work, .before = write_table,
     .env = "CUSHION_POLICY=gpu.env CUSHION_PARTITION=train CUSHION_MIN_SMS=64")
{
	gpu_open(0);
	CUstream first = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct rendezvous rendezvous = rendezvous_new();

	rendezvous_wait(&rendezvous, first);
	test_write_file("gpu.env", "CUSHION_PARTITIONS=serve:48,train:rest\n");
	AWAIT(live_all_have_table("serve:48"));
	rendezvous_signal(&rendezvous, gpu_stream(CU_STREAM_NON_BLOCKING));
	CHECK(cuCtxSynchronize());
	EXPECT(rendezvous_met(&rendezvous));
}

struct worker {
	CUcontext context;
	CUstream stream;
	CUdeviceptr word;
	atomic_uint launches;
	atomic_bool must_stop;
	pthread_t thread;
};

static void *count_up(void *argument)
{
	struct worker *worker = argument;
	uint32_t expected = 0;

	CHECK(cuCtxSetCurrent(worker->context));
	while (!worker->must_stop) {
		uint32_t term = ++worker->launches;

		CHECK(kernel_launch(call_update(worker->word, 3, term, MICROSECONDS(2)),
		                    worker->stream));
		expected = 3 * expected + term;
		if (term % 16 == 0)
			CHECK(cuStreamSynchronize(worker->stream));
	}
	CHECK(cuStreamSynchronize(worker->stream));
	EXPECT_EQ(gpu_read(worker->word), expected);
	return nullptr;
}

TEST_MOVED(threads_launch_through_many_changes)
{
	static const char *const priorities[] = {"normal", "urgent", "background"};
	CUcontext context = gpu_open(0);
	struct worker workers[WORKERS] = {{.stream = nullptr},
	                                  {.stream = CU_STREAM_PER_THREAD},
	                                  {.stream = gpu_stream(CU_STREAM_DEFAULT)},
	                                  {.stream = gpu_stream(CU_STREAM_NON_BLOCKING)}};

	for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
		worker->context = context;
		worker->word = gpu_alloc(sizeof(uint32_t));
		EXPECT_EQ(pthread_create(&worker->thread, nullptr, count_up, worker), 0);
	}
	for (unsigned i = 0; i < 60; i++) {
		unsigned launches = workers[i % WORKERS].launches;

		AWAIT(workers[i % WORKERS].launches > launches);
		live_set("SMS=%u\nPRIORITY=%s", 16 + i % 5 * 32, priorities[i / 4 % 3]);
	}
	for (int i = 0; i < WORKERS; i++)
		workers[i].must_stop = true;
	for (int i = 0; i < WORKERS; i++)
		EXPECT_EQ(pthread_join(workers[i].thread, nullptr), 0);
}

static void expect_capture_survives(unsigned flags)
{
	CUstream stream = gpu_stream(flags), branch = gpu_stream(flags);
	trail_t *trail = trail_new(), *own = trail_new();
	CUevent event = gpu_event();

	trail_append(own, 1, CU_STREAM_PER_THREAD);
	capture_begin(stream);
	trail_append(trail, 1, stream);
	live_set("SMS=64");
	trail_append(own, 2, CU_STREAM_PER_THREAD);
	CHECK(cuEventRecord(event, stream));
	CHECK(cuStreamWaitEvent(branch, event, 0));
	trail_append(trail, 2, branch);
	live_set("SMS=48\nPRIORITY=background");
	CHECK(cuEventRecord(event, branch));
	CHECK(cuStreamWaitEvent(stream, event, 0));
	trail_append(trail, 3, stream);
	CHECK(cuGraphLaunch(instantiate(capture_end(stream)), stream));
	trail_append(trail, 4, stream);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 1234);
	EXPECT_EQ(*own, 12);
	EXPECT_EQ(sms_seen(stream), 48);
	EXPECT_EQ(sms_seen(branch), 48);
}

TEST_MOVED(capture_survives_a_change)
{
	gpu_open(0);
	expect_capture_survives(CU_STREAM_NON_BLOCKING);
}

TEST_MOVED(capture_on_a_blocking_stream_survives_a_change)
{
	gpu_open(0);
	expect_capture_survives(CU_STREAM_DEFAULT);
}

TEST(merged_contexts_move_inside_the_new_share, .env = "CUSHION_SMS=64 CUSHION_MIN_SMS=16")
{
	gpu_open(0);
	CUcontext small = gpu_context(0, 16), large = gpu_context(0, 40);
	trail_t *trail = trail_new();

	trail_append(trail, 1, nullptr);
	live_set("SMS=24");
	CHECK(cuCtxSetCurrent(small));
	trail_append(trail, 2, nullptr);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 12);
	EXPECT_EQ(sms_seen(nullptr), 16);
	CHECK(cuCtxSetCurrent(large));
	EXPECT_EQ(sms_seen(nullptr), 24);

	live_set("SMS=all");
	struct sm_record of_large = sms_record(nullptr);

	CHECK(cuCtxSetCurrent(small));
	struct sm_record of_small = sms_record(nullptr);

	EXPECT_EQ(sm_record_count(&of_large), 40);
	EXPECT_EQ(sm_record_overlap(&of_large, &of_small), 0);
}

TEST(moved_context_waits_for_its_work_when_destroyed, .env = "CUSHION_SMS=64 CUSHION_MIN_SMS=16")
{
	gpu_open(0);
	trail_t *trail = trail_new();
	CUcontext context = gpu_context(0, 40);

	live_set("SMS=16");
	trail_append(trail, 1, gpu_stream(CU_STREAM_NON_BLOCKING));
	CHECK(cuCtxDestroy(context));
	EXPECT_EQ(*trail, 1);
	live_set("SMS=64");
	EXPECT_EQ(sms_seen(nullptr), 64);
}

TEST(change_holds_before_the_first_context_and_after_a_reset, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	CHECK(cuInit(0));
	EXPECT_EQ(shown_sms(), 16);
	live_set("SMS=48");
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), 48);
	live_set("SMS=64");
	CHECK(cuDevicePrimaryCtxReset(0));
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), 64);
}

TEST(change_reaches_every_gpu_or_none, RESIZABLE, .needs = NEEDS_SIMULATOR | NEEDS_TWO_GPUS)
{
	gpu_open(0);
	gpu_open(1);
	live_set("SMS=48");
	CUgreenCtx own = gpu_green_context(1, 16);

	EXPECT_REFUSED(getpid(), "SMS=64", "green contexts of its own");
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), 48);
	CHECK(cuGreenCtxDestroy(own));
	live_set("SMS=64");
	for (int gpu = 0; gpu < 3; gpu++) {
		gpu_open(gpu);
		EXPECT_EQ(sms_seen(nullptr), 64);
	}
}

TEST(change_that_the_driver_refuses_can_be_tried_again, .env = "CUSHION_SMS=32",
     .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	sim_fail_next("cuGreenCtxCreate", CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT_REFUSED(getpid(), "SMS=64\nPRIORITY=urgent", "OUT_OF_MEMORY");
	EXPECT_EQ(sms_seen(nullptr), 32);
	EXPECT_PART(ps_column("priority"), "normal");
	live_set("SMS=64");
	EXPECT_EQ(sms_seen(nullptr), 64);
}

TEST(priority_comes_and_goes_in_a_process_that_had_no_policy, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	live_set("PRIORITY=urgent");
	CHECK(kernel_launch(call_empty(), nullptr));
	EXPECT(sim_last_launch()->priority < 0);
	live_set("PRIORITY=");
	CHECK(kernel_launch(call_empty(), nullptr));
	EXPECT_EQ(sim_last_launch()->priority, 0);
}

TEST(priority_is_refused_while_a_real_context_would_escape_it, .needs = NEEDS_SIMULATOR)
{
	CHECK(cuInit(0));
	CUcontext context = gpu_context(0, 0);

	EXPECT_REFUSED(getpid(), "PRIORITY=background", "CUSHION_CONTEXTS=merge");
	CHECK(cuCtxDestroy(context));
	live_set("PRIORITY=background");
}

TEST(a_thousand_changes_leave_nothing_behind, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	static const enum sim_object kinds[] = {SIM_GREEN_CONTEXT, SIM_STREAM, SIM_EVENT};
	unsigned counts[3];

	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);

	for (int i = 0; i < 1000; i++) {
		live_set("SMS=%d", 16 + i % 16 * 8);
		CHECK(kernel_launch(call_empty(), stream));
		CHECK(cuStreamSynchronize(nullptr));
		for (int j = 0; i == 100 && j < 3; j++)
			counts[j] = sim_live(kinds[j]);
	}
	for (int j = 0; j < 3; j++)
		EXPECT(sim_live(kinds[j]) <=
		       counts[j] + (kinds[j] == SIM_EVENT ? SPARE_EVENTS : 0));
}
