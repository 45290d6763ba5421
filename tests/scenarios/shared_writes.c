/* A worker that changes shared weights sees its change, and nobody else does. */
#include "tests/scenarios/common/worker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS 150
#define CREW 3

static void check_both(const struct worker pair[2])
{
	for (int i = 0; i < 2; i++)
		worker_do(&pair[i], layers_check, 0, 0);
}

/* One of them made the pages and the other mapped them, so each has a turn. */
static void write_in_every_way(void)
{
	struct worker pair[2];

	workers_pair(pair);
	for (size_t way = 0; way < WRITE_COUNT; way++) {
		printf("way %zu\n", way);
		fflush(stdout);
		for (int i = 0; i < 2; i++) {
			EXPECT_EQ(worker_do(&pair[i], layer_shared_pages, 0, 0), LAYER_PAGES);
			worker_do(&pair[i], layer_writes[way], 0, 7 + i);
			check_both(pair);
		}
		for (int i = 0; i < 2; i++) {
			worker_do(&pair[i], layer_free, 0, 0);
			worker_do(&pair[i], layer_load, 0, 1);
		}
		workers_await_sharing(pair);
	}
	EXPECT(log_count("unshared", nullptr) >= 2 * WRITE_COUNT);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

TEST_OF(every_write_stays_private, write_in_every_way, .env = SHARING)
TEST_OF(every_write_in_a_cap_stays_private, write_in_every_way, .env = SHARING " CUSHION_SMS=32",
        SIMULATED)

TEST_OF(every_write_under_mps_stays_private, write_in_every_way, .env = SHARING, .needs = NEEDS_MPS)

TEST(a_copy_unshares_only_the_pages_that_it_writes, .env = SHARING, SIMULATED)
{
	struct worker pair[2];

	workers_pair(pair);
	worker_do(&pair[0], write_by_a_copy_from_the_host, 0, 7);
	EXPECT_EQ(worker_do(&pair[0], layer_shared_pages, 0, 0), LAYER_PAGES - 1);
}

static uint64_t write_with_attributes(unsigned layer, unsigned value)
{
	CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
	CUdeviceptr target = layer_expect_sum(layer, value);

	CHECK(cuMemcpyWithAttributesAsync(target, (CUdeviceptr)&layers[layer].host[WRITTEN_AT],
	                                  INPUT_FLOATS * sizeof(float), &attributes,
	                                  CU_STREAM_PER_THREAD));
	CHECK(cuCtxSynchronize());
	return 0;
}

TEST(a_copy_with_attributes_stays_private, .env = SHARING, SIMULATED)
{
	struct worker pair[2];

	workers_pair(pair);
	worker_do(&pair[0], write_with_attributes, 0, 7);
	EXPECT_EQ(worker_do(&pair[0], layer_shared_pages, 0, 0), LAYER_PAGES - 1);
	check_both(pair);
}

static uint64_t write_during_a_capture(unsigned layer, unsigned value)
{
	CUstream captured = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream other = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr target = layer_expect_sum(layer, value);
	CUdeviceptr input = worker_input(value);
	trail_t *trail = trail_new();

	capture_begin(captured);
	trail_append(trail, 2, captured);
	CHECK(kernel_launch(call_add(target, input, target, INPUT_FLOATS), other));
	CHECK(cuGraphLaunch(instantiate(capture_end(captured)), captured));
	CHECK(cuCtxSynchronize());
	return *trail;
}

TEST(a_private_copy_spoils_no_capture, .env = SHARING)
{
	struct worker pair[2];

	workers_pair(pair);
	EXPECT_EQ(worker_do(&pair[0], write_during_a_capture, 0, 7), 2);
	check_both(pair);
}

static atomic_bool is_reading;

static void *read_on(void *context)
{
	const float *wanted = &layers[0].host[0];
	float *seen;

	CHECK(cuCtxSetCurrent(context));
	seen = gpu_alloc_host(sizeof(*seen));

	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	while (is_reading) {
		CHECK(cuMemcpyDtoHAsync(seen, layers[0].device, sizeof(*seen), stream));
		CHECK(cuStreamSynchronize(stream));
		EXPECT(*seen == *wanted);
		usleep(100);
	}
	return nullptr;
}

static uint64_t swap_pages_under_a_reader(unsigned layer, [[maybe_unused]] unsigned value)
{
	uint64_t shared = 0;
	pthread_t reader;

	is_reading = true;
	EXPECT_EQ(pthread_create(&reader, nullptr, read_on, gpu_current()), 0);
	for (int round = 0; round < 10; round++) {
		CHECK(kernel_launch(call_update(layers[layer].device + 64, 1, 0, 0), nullptr));
		workers_merge(0, 0);
		shared += layer_shared_pages(layer, 0);
	}
	is_reading = false;
	EXPECT_EQ(pthread_join(reader, nullptr), 0);
	return shared;
}

/* Its kernel writes the same value again, and so must never be trusted. */
TEST(another_thread_never_finds_a_page_missing, .env = SHARING)
{
	struct worker pair[2];

	workers_pair(pair);
	EXPECT(worker_do(&pair[0], swap_pages_under_a_reader, 0, 0) > LAYER_PAGES);
	check_both(pair);
}

static uint64_t store_pointer(unsigned layer, [[maybe_unused]] unsigned value)
{
	CHECK(cuMemcpyHtoD(gpu_alloc(sizeof(CUdeviceptr)), &layers[layer].device,
	                   sizeof(CUdeviceptr)));
	return layer_infer(layer, 0);
}

static uint64_t run_nccl([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	CHECK(kernel_launch(call_nccl(gpu_alloc(sizeof(struct barrier_state)), 1, SLOW), nullptr));
	return cuCtxSynchronize();
}

static void expect_private_after(job *function)
{
	struct worker pair[2];

	workers_pair(pair);
	EXPECT_EQ(worker_do(&pair[0], function, 0, 0), 0);
	worker_do(&pair[0], workers_merge, 0, 0);
	EXPECT_EQ(worker_do(&pair[0], layer_shared_pages, 0, 0), 0);
	check_both(pair);
}

TEST(weights_whose_address_is_copied_to_the_gpu_stay_private, .env = SHARING, SIMULATED)
{
	expect_private_after(store_pointer);
}

TEST(a_worker_that_runs_nccl_stops_sharing, .env = SHARING, SIMULATED)
{
	expect_private_after(run_nccl);
	EXPECT_EQ(stderr_count("NCCL writes through pointers"), 1);
}

struct member {
	struct worker worker;
	bool has_layer[LAYERS];
};

/* Returns how many shared pages a write met. */
static uint64_t take_step(struct member *member, unsigned *state)
{
	const struct worker *worker = &member->worker;
	unsigned kind = rand_r(state) % 40;
	unsigned layer = rand_r(state) % LAYERS;
	unsigned value = rand_r(state);
	uint64_t met = 0;

	if (kind < 1) {
		(value % 2 ? worker_kill : worker_quit)(worker);
		*member = (struct member){.worker = worker_start()};
	} else if (kind < 8 || !member->has_layer[layer]) {
		worker_do(worker, layer_load, layer, value % 2);
		member->has_layer[layer] = true;
	} else if (kind < 11) {
		worker_do(worker, layer_free, layer, 0);
		member->has_layer[layer] = false;
	} else if (kind < 21) {
		met = worker_do(worker, layer_shared_pages, layer, 0);
		worker_do(worker, layer_writes[value % WRITE_COUNT], layer,
		          value / WRITE_COUNT % 2);
	} else {
		worker_do(worker,
		          kind < 29   ? workers_merge
		          : kind < 36 ? layer_infer
		                      : layers_check,
		          layer, 0);
	}
	return met;
}

static void run_random_steps(void)
{
	unsigned seed =
		strtoul(getenv("RANDOM_FIRST") ?: "0", nullptr, 10) + test_current()->argument;
	struct member crew[CREW];
	uint64_t met = 0;

	printf("seed %u\n", seed);
	fflush(stdout);
	for (int i = 0; i < CREW; i++)
		crew[i] = (struct member){.worker = worker_start()};
	for (int step = 0; step < STEPS; step++)
		met += take_step(&crew[rand_r(&seed) % CREW], &seed);
	for (int i = 0; i < CREW; i++)
		worker_do(&crew[i].worker, layers_check, 0, 0);
	EXPECT_EQ(met > 0, getenv("CUSHION_SHARE") != nullptr);
}

TEST_OF(random_steps_without_sharing, run_random_steps, .argument = 1, SIMULATED)
TEST_OF(random_steps, run_random_steps, .env = SHARING, .argument = 1)
TEST_OF(random_steps_in_a_cap, run_random_steps, .env = SHARING " CUSHION_SMS=32", .argument = 2,
        SIMULATED)
