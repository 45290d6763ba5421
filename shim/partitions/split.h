/*
 * Asks the driver to split a GPU's SMs. The command uses this too, so it is given the functions.
 */
#pragma once

#include "policy/partition.h"

#include <cuda.h>

struct split_gpu {
	/* Inputs. Both functions exist from CUDA 12.4. */
	CUdevice device;
	typeof(cuDeviceGetDevResource) *get_resource;
	typeof(cuDevSmResourceSplitByCount) *split_by_count;

	/* The units of the last split: its groups, then its spare SMs. */
	CUdevResource units[SM_UNITS_MAX];
	/* Why the last split failed. */
	CUresult error;
};

/* An sm_splitter, whose `gpu` is a struct split_gpu. */
bool split_gpu_by(void *gpu, unsigned size, struct sm_split *split);
