/*
 * A forked tenant of GPU 0 that runs functions on request. Start it before this process uses CUDA.
 * It lives until it is killed, or this process ends.
 */
#pragma once

#include "tests/support/gpu.h"

#include <stdatomic.h>
#include <sys/types.h>

/* It lies in memory that both processes share. */
struct rival {
	/* Ends the work of rival_get_busy. */
	volatile uint32_t release;
	uint32_t seen;
	_Atomic(void (*)(struct rival *)) task;
	/* For tasks that loop. */
	atomic_bool stop;
	atomic_ullong rounds;
	atomic_ullong longest_ns;
	pid_t pid;
};

typedef void rival_task(struct rival *self);

/* It uses CUDA only once it has a task. `prepare` runs in it before that, and may be null. */
struct rival *rival_start(const char *priority, void (*prepare)(void));

void rival_begin(struct rival *rival, rival_task *task);
/* Fails if it has ended. */
void rival_finish(struct rival *rival);
void rival_do(struct rival *rival, rival_task *task);

void rival_kill(struct rival *rival);

/* `release`, as the calling process's kernels reach it. */
CUdeviceptr rival_flag(struct rival *rival);

/* A kernel that runs until `release` is set. */
struct kernel_call rival_busy_call(struct rival *self);

/* Queues that kernel, and does not wait. Making a context beside it is slow, so make them first. */
rival_task rival_get_busy;
/* Launches and waits until `stop`, counting the rounds and noting the longest. */
rival_task rival_loop;
/* Keeps the GPU busy until `stop`, counting rounds of a few milliseconds. */
rival_task rival_work;
rival_task rival_do_nothing;

uint64_t now_ns(void);

/* How long it takes to run a kernel, an empty one, or a graph, on the default stream. */
uint64_t time_call(struct kernel_call call);
uint64_t time_kernel(void);
uint64_t time_graph(CUgraphExec exec);
