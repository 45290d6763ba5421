/*
 * A framework that works in a native context still has one default stream on the GPU.
 */
#include "tests/scenarios/common/torch.h"
#include "tests/support/rival.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static CUcontext primary, native;
static trail_t *trail;

static void open_contexts(void)
{
	primary = gpu_open(0);
	trail = trail_new();
	native = gpu_context(0, 0);
}

static CUresult append(uint64_t digit, CUstream stream)
{
	return kernel_launch(trail_call(trail, digit), stream);
}

static void torch_append(uint32_t digit, CUstream stream)
{
	FROM_TORCH(append, digit, (uintptr_t)stream);
}

/* Like a thread of autograd. The second kernel is the slow one, so a missing wait shows. */
static void run_backward(void *)
{
	CHECK(cuCtxSetCurrent(primary));
	torch_append(2, nullptr);
	torch_append(1, nullptr);
}

TEST(backward_pass_is_ordered_with_the_forward_pass)
{
	open_contexts();
	for (int step = 0; step < 2; step++) {
		torch_append(1, nullptr);
		run_on_thread(run_backward, nullptr);
	}
	torch_append(3, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1211213);
	EXPECT_EQ(log_count("one_default_stream", "PyTorch"), 1);
}

TEST(framework_is_noticed_in_a_context_that_another_library_left_current)
{
	open_contexts();
	for (int i = 0; i < 100; i++)
		CHECK(kernel_launch(call_empty(), nullptr));
	torch_append(1, nullptr);
	run_on_thread(run_backward, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 121);
}

static void set_in_native(void *word)
{
	CHECK(cuCtxSetCurrent(native));
	FROM_TORCH(cuMemsetD32Async, (CUdeviceptr)word, 7, 1);
	CHECK(cuStreamSynchronize(nullptr));
}

TEST(first_call_of_a_thread_waits_for_the_earlier_user_of_its_block, SHARES)
{
	open_contexts();
	CHECK(cuCtxSetCurrent(primary));
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	CHECK(kernel_launch(call_spin_write(word, 5, SLOW), nullptr));
	run_on_thread(set_in_native, (void *)word);
	EXPECT_EQ(gpu_read(word), 7);
}

TEST(polling_the_default_stream_covers_the_backward_pass, SHARES)
{
	open_contexts();
	torch_append(3, nullptr);
	run_on_thread(run_backward, nullptr);
	while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY)
		continue;
	EXPECT_EQ(*trail, 321);
}

TEST(waiting_for_the_context_covers_a_pool_stream_of_the_primary_one, SHARES)
{
	open_contexts();
	CHECK(cuCtxSetCurrent(primary));
	CUstream pool = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(cuCtxSetCurrent(native));
	torch_append(3, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	torch_append(1, pool);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 31);
}

static void decode(void *launch)
{
	gpu_context(0, 0);
	CHECK(kernel_launch(call_empty(), nullptr));
	*(const struct sim_launch **)launch = sim_last_launch();
}

TEST(context_of_another_library_stays_independent, .needs = NEEDS_SIMULATOR)
{
	open_contexts();
	torch_append(1, nullptr);

	const struct sim_launch *forward = sim_last_launch();
	const struct sim_launch *decoding;

	run_on_thread(decode, &decoding);
	EXPECT(!sim_happens_before(forward, decoding));
}

static _Atomic enum {
	RACE_SETTLING,
	RACE_READY,
	RACE_ON,
	RACE_RUN,
	RACE_LAST
} race;
static const struct sim_launch *racer;

static CUresult launch_empty(void)
{
	return kernel_launch(call_empty(), nullptr);
}

static void *race_in_merged(void *)
{
	gpu_context(0, 16);
	while (race != RACE_LAST) {
		FROM_TORCH(launch_empty);
		race = RACE_READY;
		while (race == RACE_READY)
			FROM_TORCH(launch_empty);
		racer = sim_last_launch();
		race = RACE_RUN;
		while (race == RACE_RUN)
			sched_yield();
	}
	return nullptr;
}

TEST(launch_that_races_with_a_move_of_the_queue_is_in_it, .needs = NEEDS_SIMULATOR)
{
	pthread_t thread;

	open_contexts();
	FROM_TORCH(launch_empty);
	EXPECT(!pthread_create(&thread, nullptr, race_in_merged, nullptr));
	for (uint64_t end = now_ns() + MILLISECONDS(1000); race != RACE_LAST;) {
		while (race != RACE_READY)
			sched_yield();
		race = RACE_ON;
		FROM_TORCH(launch_empty);
		while (race != RACE_RUN)
			sched_yield();
		FROM_TORCH(launch_empty);
		EXPECT(sim_happens_before(racer, sim_last_launch()));
		race = now_ns() < end ? RACE_SETTLING : RACE_LAST;
	}
	pthread_join(thread, nullptr);
}

TEST(queue_outlives_the_context_of_its_last_work, SHARES)
{
	open_contexts();
	torch_append(1, nullptr);
	CHECK(cuCtxSynchronize());
	CHECK(cuCtxDestroy(native));
	run_on_thread(run_backward, nullptr);
	gpu_context(0, 0);
	torch_append(3, nullptr);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*trail, 1213);
}
