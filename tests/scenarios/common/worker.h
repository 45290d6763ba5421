/*
 * Processes that load weights and do as the case tells them. They are forked, so the case itself
 * must not use CUDA.
 *
 * Each worker repeats on the host what it does to its layers, so it knows what they must hold.
 */
#pragma once

#include "tests/scenarios/common/live.h"
#include "tests/scenarios/common/memory.h"

#define SHARING "CUSHION_SHARE=weights"
/* For cases that would spend several processes on a GPU, and learn nothing more there. */
#define SIMULATED .needs = NEEDS_SIMULATOR
#define LAYERS 4
#define LAYER_PAGES 2
#define LAYER_BYTES MIB(2 * LAYER_PAGES)
#define LAYER_FLOATS (LAYER_BYTES / sizeof(float))

struct worker {
	pid_t pid;
	int socket;
};

/* It runs in the worker. */
typedef uint64_t job(unsigned layer, unsigned value);

struct worker worker_start(void);
uint64_t worker_do(const struct worker *worker, job *function, unsigned layer, unsigned value);
/* The same in two steps, so that several can work at once. */
void worker_begin(const struct worker *worker, job *function, unsigned layer, unsigned value);
uint64_t worker_answer(const struct worker *worker);
void worker_kill(const struct worker *worker);
void worker_quit(const struct worker *worker);

/* Starts a worker that loads layer 0 from `seed` and serves requests. */
struct worker worker_with(unsigned seed);
/* Two such workers, once they share the layer. */
void workers_pair(struct worker pair[2]);
void workers_await_sharing(const struct worker pair[2]);

/* A worker's own. Both are null until a layer is loaded. */
extern struct layer {
	CUdeviceptr device;
	float *host;
} layers[LAYERS];

/* Allocates the layer unless it has memory, and fills it from a seed. */
job layer_load;
job layer_free;
/* A request: a kernel reads the layer, and its output is checked. */
job layer_infer;
/* Requests, until Cushion has had the time to learn that they only read. */
job layer_serve;
/* Compares every byte of every layer. */
job layers_check;
/* The number of the layer's pages that the driver has read-only. */
job layer_shared_pages;
/* An allocation that cannot fit makes all workers merge what they can at once. */
job workers_merge;

/* A small buffer that holds the floats value + 1, value + 2 and so on. */
#define INPUT_FLOATS 256
CUdeviceptr worker_input(unsigned value);

/* Ways to change a few floats in the layer's second page. */
#define WRITE_COUNT 10
extern job *const layer_writes[WRITE_COUNT];
job write_by_another_kernel;
job write_by_a_copy_from_the_host;

#define WRITTEN_AT (LAYER_FLOATS / 2 + 64)
/* Does on the host what adding worker_input(value) at WRITTEN_AT does, and returns that address. */
CUdeviceptr layer_expect_sum(unsigned layer, unsigned value);
