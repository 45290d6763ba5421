/*
 * The command's own view of the GPUs. The driver is loaded on demand, so a host may lack it.
 */
#pragma once

#include "shim/partitions/split.h"

struct gpu {
	char name[256];
	CUuuid uuid;
	int sms;
	struct split_gpu split;
};

/* Loads the driver without initialising it. */
bool gpus_load(struct policy_error *error);

void *gpus_find(const char *name);
bool gpus_succeeded(CUresult result, const char *call, struct policy_error *error);

/* Two steps, so that cuda.h first turns a name into its current version. */
#define GPUS_SYMBOL_OF(name) #name
#define GPUS_FIND(name) ((typeof(name) *)gpus_find(GPUS_SYMBOL_OF(name)))
#define GPUS_CALL(error, name, ...)                                                                \
	(GPUS_FIND(name) ? gpus_succeeded(GPUS_FIND(name)(__VA_ARGS__), #name, error)              \
	                 : (gpus_succeeded(CUDA_ERROR_NOT_FOUND, #name, error), false))

/* The error of the last call that failed. */
extern CUresult gpus_failure;

/* Whether the driver is new enough for the library's partitions. */
bool gpus_can_split(void);

bool gpus_is_allowed(const struct policy *policy, int ordinal, const struct gpu *gpu);

/* Returns how many GPUs there are. For none, `reason` says why. */
int gpus_open(struct policy_error *reason);

bool gpus_describe(int ordinal, struct gpu *gpu, struct policy_error *error);
