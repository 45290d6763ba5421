#include "shim/gate/costs.h"

#include "shim/launch/launch.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#define COST_COUNT 8192
#define SAMPLE_COUNT 512
/* A prime, so that a kernel which is used in a fixed cycle of sizes is seen in all of them. */
#define SAMPLE_EVERY 127

struct cost_sample {
	struct cost *cost;
	uint64_t key;
	CUevent start;
	CUevent end;
};

struct costs {
	struct cost table[COST_COUNT];
	CUcontext context;
	/* Held from costs_begin_sample to costs_end_sample. */
	pthread_mutex_t lock;
	unsigned begun;
	unsigned read;
	struct cost_sample samples[SAMPLE_COUNT];
};

CUresult costs_open(struct costs **costs, CUcontext context)
{
	*costs = *costs ?: calloc(1, sizeof(**costs));
	if (!*costs)
		return CUDA_ERROR_OUT_OF_MEMORY;
	(*costs)->context = context;
	return CUDA_SUCCESS;
}

/* The events end with their context. */
void costs_close(struct costs *costs)
{
	pthread_mutex_lock(&costs->lock);
	memset(costs->samples, 0, sizeof(costs->samples));
	costs->begun = costs->read = 0;
	pthread_mutex_unlock(&costs->lock);
}

struct cost *costs_find(struct costs *costs, const struct launch *launch)
{
	const CUlaunchConfig *config = &launch->config;
	uint64_t blocks = (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
	uint64_t key =
		((uintptr_t)launch->kernel ^ blocks << 40 ^ blocks >> 24) * 0x9e3779b97f4a7c15;
	struct cost *pair = &costs->table[(key >> 40) % COST_COUNT & ~1U];

	if (load_relaxed(&pair[0].key) == key)
		return &pair[0];

	struct cost *cost = &pair[load_relaxed(&pair[0].key) != 0];

	if (load_relaxed(&cost->key) != key) {
		store_relaxed(&cost->key, key);
		store_relaxed(&cost->runs, 0);
		for (int i = 0; i < COST_TIMINGS; i++)
			store_relaxed(&cost->timings[i], 0);
	}
	return cost;
}

unsigned cost_usual_ns(struct cost *cost)
{
	unsigned a = load_relaxed(&cost->timings[0]);
	unsigned b = load_relaxed(&cost->timings[1]);
	unsigned c = load_relaxed(&cost->timings[2]);

	return MAX(MIN(a, b), MIN(MAX(a, b), c)) ?: GATE_SPACING_NS;
}

unsigned cost_least_ns(struct cost *cost)
{
	unsigned least = UINT_MAX;

	for (int i = 0; i < COST_TIMINGS; i++) {
		unsigned timing = load_relaxed(&cost->timings[i]);

		least = MIN(least, timing);
	}
	return least;
}

static void learn(const struct cost_sample *sample, float milliseconds)
{
	atomic_uint *timings = sample->cost->timings;

	if (load_relaxed(&sample->cost->key) != sample->key)
		return;
	for (int i = COST_TIMINGS - 1; i > 0; i--)
		store_relaxed(&timings[i], load_relaxed(&timings[i - 1]));
	store_relaxed(&timings[0], (unsigned)(MIN(milliseconds, 1000) * 1e6F) + 1);
}

static void read_finished(struct costs *costs)
{
	for (; costs->read != costs->begun; costs->read++) {
		struct cost_sample *sample = &costs->samples[costs->read % SAMPLE_COUNT];
		float milliseconds;
		CUresult result =
			driver.cuEventElapsedTime(&milliseconds, sample->start, sample->end);

		if (result == CUDA_ERROR_NOT_READY)
			break;
		if (!result)
			learn(sample, milliseconds);
	}
	/* Starting over uses the same events again, so only as many are made as are ever needed. */
	if (costs->read == costs->begun)
		costs->read = costs->begun = 0;
}

static bool start(struct cost_sample *sample, CUstream stream)
{
	return (sample->start || !driver.cuEventCreate(&sample->start, CU_EVENT_DEFAULT)) &&
	       (sample->end || !driver.cuEventCreate(&sample->end, CU_EVENT_DEFAULT)) &&
	       !driver.cuEventRecord(sample->start, stream);
}

struct cost_sample *costs_begin_sample(struct costs *costs, struct cost *cost, CUstream stream)
{
	unsigned runs = load_relaxed(&cost->runs);
	bool is_due = runs < COST_TIMINGS || runs % SAMPLE_EVERY == 0;

	store_relaxed(&cost->runs, runs + 1);
	if ((!is_due && cost_least_ns(cost)) || pthread_mutex_trylock(&costs->lock))
		return nullptr;

	struct driver_scope scope = driver_enter(costs->context);

	read_finished(costs);

	struct cost_sample *sample = &costs->samples[costs->begun % SAMPLE_COUNT];
	bool started = is_due && costs->begun - costs->read < SAMPLE_COUNT && start(sample, stream);

	driver_leave(scope);
	if (started) {
		sample->cost = cost;
		sample->key = load_relaxed(&cost->key);
		return sample;
	}
	/* Its turn comes again at the next run. */
	if (is_due)
		store_relaxed(&cost->runs, runs);
	pthread_mutex_unlock(&costs->lock);
	return nullptr;
}

void costs_end_sample(struct costs *costs, struct cost_sample *sample, CUstream stream)
{
	costs->begun += !driver.cuEventRecord(sample->end, stream);
	pthread_mutex_unlock(&costs->lock);
}
