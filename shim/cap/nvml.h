/*
 * NVML's memory queries, which show the cap even in a process that never initialises CUDA.
 *
 * These few declarations stand in for nvml.h, which a CUDA installation often lacks.
 */
#pragma once

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_ERROR_UNINITIALIZED 1
#define NVML_UUID_SIZE 96
#define NVML_MEMORY_V2 (sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_memory {
	unsigned long long total, free, used;
};

struct nvml_memory_v2 {
	unsigned version;
	unsigned long long total, reserved, free, used;
};

int nvmlDeviceGetUUID(void *gpu, char *uuid, unsigned size);
int nvmlDeviceGetMemoryInfo(void *gpu, struct nvml_memory *memory);
int nvmlDeviceGetMemoryInfo_v2(void *gpu, struct nvml_memory_v2 *memory);

/* Answers a dlsym for one of the two queries, and else returns false. */
bool nvml_lookup(void *library, const char *name, void **result);
