/*
 * Short forms of driver calls that most cases make. A call that fails ends the case.
 */
#pragma once

#include "tests/support/harness.h"
#include "tests/support/kernels.h"

int gpu_driver_version(void);

/* Initialises the driver, and retains the GPU's primary context and makes it current. */
CUcontext gpu_open(int ordinal);
int gpu_attribute(int ordinal, CUdevice_attribute attribute);

/* cuCtxCreate, which leaves the context current. With 0 SMs it asks for no count. */
CUresult gpu_try_context(CUcontext *context, int ordinal, unsigned sms);
CUcontext gpu_context(int ordinal, unsigned sms);
CUcontext gpu_current(void);

/* A program's own green context over the first `sms` SMs that a split gives, and a stream in it. */
CUgreenCtx gpu_green_context(int ordinal, unsigned sms);
CUstream gpu_green_stream(CUgreenCtx green);

CUstream gpu_stream(unsigned flags);
CUevent gpu_event(void);

/* Zeroed device memory, ready for any stream. */
CUdeviceptr gpu_alloc(size_t size);
/* Zeroed pinned memory that the host and kernels in every context reach at the same address. */
void *gpu_alloc_host(size_t size);

static inline CUdeviceptr gpu_address(const volatile void *host)
{
	return (CUdeviceptr)(uintptr_t)host;
}

/* A synchronous copy, which is ordered with the default stream only. */
uint32_t gpu_read(CUdeviceptr word);
/* The same, followed by a wait for the default stream. */
void gpu_write(CUdeviceptr word, uint32_t value);

/* Captures one call on `stream` and instantiates it. */
CUgraphExec gpu_capture(struct kernel_call call, CUstream stream);

unsigned sm_record_count(const struct sm_record *record);
unsigned sm_record_overlap(const struct sm_record *first, const struct sm_record *second);

/* Runs record_sms on `stream` and waits for the stream. */
struct sm_record sms_record(CUstream stream);
unsigned sms_seen(CUstream stream);

/* Runs `function` on a new thread, and joins it. */
void run_on_thread(void (*function)(void *), void *argument);
