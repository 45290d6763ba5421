/*
 * What the simulated driver offers beyond cuda.h. docs/testing.md lists its SIM_ variables.
 *
 * Work is lazy: it runs only when the host waits for it, or for work ordered after it. So a missing
 * wait leaves a stale value, and a host that polls memory without a CUDA call sees no progress.
 * A query says NOT_READY the first time that it meets some work, and until a kernel's delay is up.
 *
 * Two unordered accesses to the same memory, one of them a write, are a race; so is a free of
 * memory that unfinished work uses. A race ends the process, unless SIM_RACES=count.
 *
 * The functions are weak, and null on a real driver: call them only in NEEDS_SIMULATOR cases or
 * under test_on_simulator().
 */
#pragma once

#include <cuda.h>
#include <stdint.h>

#define SIM_API __attribute__((weak, visibility("default")))

#define SIM_RACE_STATUS 70

struct sim_sms {
	uint64_t bits[3];
};

/* One run of a kernel, alone or in a graph. It is valid until the process ends. */
struct sim_launch {
	const char *symbol;
	int gpu;
	/* The real context that it ran in. For a green context, that is the primary one. */
	CUcontext context;
	/* The stream as the driver saw it. */
	CUstream stream;
	int priority;
	unsigned shared_bytes;
	bool in_graph;
	/* The SMs that it was allowed. */
	struct sim_sms sms;
};

/* The calling thread's latest launch, or null. */
SIM_API const struct sim_launch *sim_last_launch(void);
/* All launches of the process, in the order submitted. */
SIM_API unsigned sim_launch_count(void);
SIM_API const struct sim_launch *sim_launch_at(unsigned index);

SIM_API unsigned sim_sm_count(const struct sim_launch *launch);
SIM_API unsigned sim_sm_overlap(const struct sim_launch *first, const struct sim_launch *second);

/* Whether streams, events or host waits order `first` before `second`. */
SIM_API bool sim_happens_before(const struct sim_launch *first, const struct sim_launch *second);
/* Whether the host has waited for it. */
SIM_API bool sim_finished(const struct sim_launch *launch);

SIM_API unsigned sim_race_count(void);

/* How many waits for a word have been submitted, alone or in graphs. */
SIM_API unsigned sim_wait_count(void);

enum sim_object {
	/* Made by cuCtxCreate; cuDevicePrimaryCtxGetState tells of primary ones. */
	SIM_CONTEXT,
	SIM_GREEN_CONTEXT,
	SIM_STREAM,
	SIM_EVENT,
	SIM_GRAPH,
	SIM_GRAPH_EXEC,
	SIM_MODULE,
	SIM_LIBRARY,
	SIM_ALLOCATION,
	SIM_OBJECT_KINDS
};

/* How many have been made and not destroyed. */
SIM_API unsigned sim_live(enum sim_object kind);

/* How much of the process's heap is the simulator's. It never gives any back. */
SIM_API size_t sim_heap_bytes(void);

/* Makes the next call of a driver function, by its exported name, fail with `result`. */
SIM_API void sim_fail_next(const char *function, CUresult result);
