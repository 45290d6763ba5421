/*
 * The one exception to an SM limit: a launch whose blocks must all run at once, or in clusters, and
 * cannot do so in its partition. It runs on the process's whole share, or else on the whole GPU.
 */
#pragma once

#include "shim/lanes/capture.h"
#include "shim/launch/launch.h"

/* The blocks in one of its clusters, or 0 if it has none. Its context must be current. */
unsigned wide_cluster_blocks(const struct launch *launch, const struct kernel *kernel);

/* Whether it can run on `stream`, which has `sms` SMs. Its context must be current. */
bool wide_fits(const struct launch *launch, CUstream stream, unsigned sms);

/*
 * True if its blocks could not all run at once even on `sms` SMs. They then cannot be waiting for
 * each other, and any fewer SMs will do. Its context must be current.
 */
bool wide_runs_in_waves(const struct launch *launch, unsigned sms);

bool wide_check(const struct launch *launch, const struct lane_op *op);

/* The driver's own refusal is enough, except that it accepts anything in a capture, and NCCL's. */
static inline bool wide_is_needed(const struct launch *launch, const struct lane_op *op)
{
	struct kernel *kernel = kernel_of(launch->kernel);

	return kernel && (kernel->is_collective || capture_is_on(op->stream)) &&
	       wide_check(launch, op);
}

static inline bool wide_may_help(CUresult error)
{
	return error == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
	       error == CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

CUresult wide_launch(const struct launch *launch);

/* `granted` is 0 for the whole GPU. */
void wide_report(CUfunction function, unsigned sms, unsigned granted);
