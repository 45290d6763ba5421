/*
 * The test kernels: PTX for a GPU, with twins in C in the simulator. Every one ends by itself.
 *
 * A kernel_call holds a launch's shape and arguments, so that any launch call or graph node can
 * take it. kernel_launch is the short way.
 */
#pragma once

#include <cuda.h>
#include <stdint.h>

#define MICROSECONDS(count) (UINT64_C(1000) * (count))
#define MILLISECONDS(count) (UINT64_C(1000000) * (count))

#define SM_IDS 256
#define KERNEL_PARAMS_MAX 8

enum kernel {
	KERNEL_EMPTY,          /* empty_kernel */
	KERNEL_RECORD_SMS,     /* record_sms */
	KERNEL_SPIN_WRITE,     /* spin_write */
	KERNEL_WAIT_FLAG,      /* wait_flag */
	KERNEL_UPDATE,         /* update */
	KERNEL_ADD,            /* _Z10add_kernelPKfS0_Pfj */
	KERNEL_ADD_ACCESSORS,  /* _Z13add_accessors8AccessorS_S_ */
	KERNEL_EIGHT_POINTERS, /* eight_pointers */
	KERNEL_GRID_BARRIER,   /* grid_barrier */
	KERNEL_NCCL,           /* ncclDevKernel_Generic */
	KERNEL_READ_GLOBAL,    /* read_global, alone in a module with the variable below */
	KERNEL_COUNT
};

/* A uint32_t that starts as 7. */
#define KERNEL_GLOBAL_NAME "global_value"

struct sm_record {
	uint32_t seen[SM_IDS];
};

/* Zero it before each launch. */
struct barrier_state {
	struct sm_record sms;
	uint32_t arrived;
	uint32_t timed_out;
};

/* As `arrived`, this makes one block wait until the host sets that to 1. */
#define BARRIER_PEER_MISSING UINT32_MAX

/* Element i is ((float *)data)[i * stride]. The pointer is not the first word, on purpose. */
struct accessor {
	uint64_t size;
	CUdeviceptr data;
	uint64_t stride;
};

struct kernel_call {
	enum kernel kernel;
	unsigned blocks;
	unsigned threads;
	/* The arguments as `extra` takes them, in the first `size` bytes. */
	uint64_t buffer[9];
	size_t size;
	unsigned count;
	unsigned offsets[KERNEL_PARAMS_MAX];
	/* Filled by kernel_params. */
	void *params[KERNEL_PARAMS_MAX];
};

struct kernel_call call_empty(void);
/* Sets seen[%smid] in a struct sm_record, with enough blocks to visit every SM that it may use. */
struct kernel_call call_record_sms(CUdeviceptr record);
/* After `delay_ns`, *word = value. */
struct kernel_call call_spin_write(CUdeviceptr word, uint32_t value, uint64_t delay_ns);
/* Waits until *flag is not 0, or for `limit_ns`; then *seen = *flag. The flag is never a race. */
struct kernel_call call_wait_flag(CUdeviceptr flag, CUdeviceptr seen, uint64_t limit_ns);
/* Reads the uint32_t x at `word`, waits for `delay_ns`, and writes x * factor + term. */
struct kernel_call call_update(CUdeviceptr word, uint32_t factor, uint32_t term, uint64_t delay_ns);
/* sum[i] = left[i] + right[i], in floats. */
struct kernel_call call_add(CUdeviceptr left, CUdeviceptr right, CUdeviceptr sum, unsigned count);
struct kernel_call call_add_accessors(struct accessor left, struct accessor right,
                                      struct accessor sum);
/* The last of the eight uint32_t becomes the sum of the other seven. */
struct kernel_call call_eight_pointers(const CUdeviceptr words[8]);
/*
 * Blocks of 1,024 threads, two to an SM, meet in a struct barrier_state. One that has waited for
 * `limit_ns` sets timed_out and leaves.
 */
struct kernel_call call_grid_barrier(CUdeviceptr state, unsigned blocks, uint64_t limit_ns);
/* The same barrier, under a name like NCCL's. */
struct kernel_call call_nccl(CUdeviceptr state, unsigned blocks, uint64_t limit_ns);
/* *word = the module's global. */
struct kernel_call call_read_global(CUdeviceptr word);

/* The call's kernelParams, which point into it. */
void **kernel_params(struct kernel_call *call);
/* A graph node for the call, by its CUkernel. It points into the call. */
CUDA_KERNEL_NODE_PARAMS kernel_node(struct kernel_call *call);

const char *kernel_symbol(enum kernel kernel);
const char *kernel_ptx(enum kernel kernel);

/* Whether the driver is new enough for the next two. */
bool kernel_libraries_exist(void);
/* The process's one library for this kernel, and its CUkernel, valid in every context. */
CUlibrary kernel_library(enum kernel kernel);
CUkernel kernel_handle(enum kernel kernel);

/* These load a new module into the current context each time. */
CUmodule kernel_module(enum kernel kernel);
CUfunction kernel_function(enum kernel kernel);

/* cuLaunchKernel with kernel_handle, or with a new module where the driver has no libraries. */
CUresult kernel_launch(struct kernel_call call, CUstream stream);
CUresult kernel_launch_function(CUfunction function, struct kernel_call call, CUstream stream);
