#include "tests/support/kernels.h"
#include "tests/support/gpu.h"

#include <pthread.h>
#include <string.h>

#define WIDE_BLOCK 1024
#define ADD_BLOCK 256
/* Two blocks fit an SM, so this is at least twice what any GPU runs at once. */
#define RECORD_BLOCKS (4 * SM_IDS)
#define FIRST_VERSION_WITH_LIBRARIES 12000

static const char kernels_text[] = {
#embed "kernels.ptx" suffix(, 0)
};
static const char global_text[] = {
#embed "global.ptx" suffix(, 0)
};

static const char *const symbols[KERNEL_COUNT] = {
	[KERNEL_EMPTY] = "empty_kernel",
	[KERNEL_RECORD_SMS] = "record_sms",
	[KERNEL_SPIN_WRITE] = "spin_write",
	[KERNEL_WAIT_FLAG] = "wait_flag",
	[KERNEL_UPDATE] = "update",
	[KERNEL_ADD] = "_Z10add_kernelPKfS0_Pfj",
	[KERNEL_ADD_ACCESSORS] = "_Z13add_accessors8AccessorS_S_",
	[KERNEL_EIGHT_POINTERS] = "eight_pointers",
	[KERNEL_GRID_BARRIER] = "grid_barrier",
	[KERNEL_NCCL] = "ncclDevKernel_Generic",
	[KERNEL_READ_GLOBAL] = "read_global",
};

static struct kernel_call call_new(enum kernel kernel, unsigned blocks, unsigned threads)
{
	return (struct kernel_call){.kernel = kernel, .blocks = blocks, .threads = threads};
}

static void append(struct kernel_call *call, const void *value, size_t size)
{
	size_t alignment = size < sizeof(uint64_t) ? size : sizeof(uint64_t);
	size_t offset = (call->size + alignment - 1) / alignment * alignment;

	memcpy((char *)call->buffer + offset, value, size);
	call->offsets[call->count++] = offset;
	call->size = offset + size;
}

#define APPEND(call, value) append(&(call), &(value), sizeof(value))

struct kernel_call call_empty(void)
{
	return call_new(KERNEL_EMPTY, 1, 1);
}

struct kernel_call call_record_sms(CUdeviceptr record)
{
	struct kernel_call call = call_new(KERNEL_RECORD_SMS, RECORD_BLOCKS, WIDE_BLOCK);

	APPEND(call, record);
	return call;
}

struct kernel_call call_spin_write(CUdeviceptr word, uint32_t value, uint64_t delay_ns)
{
	struct kernel_call call = call_new(KERNEL_SPIN_WRITE, 1, 1);

	APPEND(call, word);
	APPEND(call, value);
	APPEND(call, delay_ns);
	return call;
}

struct kernel_call call_wait_flag(CUdeviceptr flag, CUdeviceptr seen, uint64_t limit_ns)
{
	struct kernel_call call = call_new(KERNEL_WAIT_FLAG, 1, 1);

	APPEND(call, flag);
	APPEND(call, seen);
	APPEND(call, limit_ns);
	return call;
}

struct kernel_call call_update(CUdeviceptr word, uint32_t factor, uint32_t term, uint64_t delay_ns)
{
	struct kernel_call call = call_new(KERNEL_UPDATE, 1, 1);

	APPEND(call, word);
	APPEND(call, factor);
	APPEND(call, term);
	APPEND(call, delay_ns);
	return call;
}

struct kernel_call call_add(CUdeviceptr left, CUdeviceptr right, CUdeviceptr sum, unsigned count)
{
	struct kernel_call call = call_new(KERNEL_ADD, count / ADD_BLOCK + 1, ADD_BLOCK);

	APPEND(call, left);
	APPEND(call, right);
	APPEND(call, sum);
	APPEND(call, count);
	return call;
}

struct kernel_call call_add_accessors(struct accessor left, struct accessor right,
                                      struct accessor sum)
{
	struct kernel_call call =
		call_new(KERNEL_ADD_ACCESSORS, sum.size / ADD_BLOCK + 1, ADD_BLOCK);

	APPEND(call, left);
	APPEND(call, right);
	APPEND(call, sum);
	return call;
}

struct kernel_call call_grid_barrier(CUdeviceptr state, unsigned blocks, uint64_t limit_ns)
{
	struct kernel_call call = call_new(KERNEL_GRID_BARRIER, blocks, WIDE_BLOCK);

	APPEND(call, state);
	APPEND(call, limit_ns);
	return call;
}

struct kernel_call call_read_global(CUdeviceptr word)
{
	struct kernel_call call = call_new(KERNEL_READ_GLOBAL, 1, 1);

	APPEND(call, word);
	return call;
}

struct kernel_call call_nccl(CUdeviceptr state, unsigned blocks, uint64_t limit_ns)
{
	struct kernel_call call = call_grid_barrier(state, blocks, limit_ns);

	call.kernel = KERNEL_NCCL;
	return call;
}

struct kernel_call call_eight_pointers(const CUdeviceptr words[8])
{
	struct kernel_call call = call_new(KERNEL_EIGHT_POINTERS, 1, 1);

	for (unsigned i = 0; i < 8; i++)
		APPEND(call, words[i]);
	return call;
}

void **kernel_params(struct kernel_call *call)
{
	for (unsigned i = 0; i < call->count; i++)
		call->params[i] = (char *)call->buffer + call->offsets[i];
	return call->params;
}

CUDA_KERNEL_NODE_PARAMS kernel_node(struct kernel_call *call)
{
	return (CUDA_KERNEL_NODE_PARAMS){
		.kern = kernel_handle(call->kernel),
		.gridDimX = call->blocks,
		.gridDimY = 1,
		.gridDimZ = 1,
		.blockDimX = call->threads,
		.blockDimY = 1,
		.blockDimZ = 1,
		.kernelParams = kernel_params(call),
	};
}

const char *kernel_symbol(enum kernel kernel)
{
	return symbols[kernel];
}

const char *kernel_ptx(enum kernel kernel)
{
	return kernel == KERNEL_READ_GLOBAL ? global_text : kernels_text;
}

CUlibrary kernel_library(enum kernel kernel)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static CUlibrary libraries[2];
	CUlibrary *library = &libraries[kernel == KERNEL_READ_GLOBAL];

	pthread_mutex_lock(&lock);
	if (!*library)
		CHECK(cuLibraryLoadData(library, kernel_ptx(kernel), nullptr, nullptr, 0, nullptr,
		                        nullptr, 0));
	pthread_mutex_unlock(&lock);
	return *library;
}

CUkernel kernel_handle(enum kernel kernel)
{
	CUkernel handle;

	CHECK(cuLibraryGetKernel(&handle, kernel_library(kernel), symbols[kernel]));
	return handle;
}

CUmodule kernel_module(enum kernel kernel)
{
	CUmodule module;

	CHECK(cuModuleLoadData(&module, kernel_ptx(kernel)));
	return module;
}

CUfunction kernel_function(enum kernel kernel)
{
	CUfunction function;

	CHECK(cuModuleGetFunction(&function, kernel_module(kernel), symbols[kernel]));
	return function;
}

bool kernel_libraries_exist(void)
{
	return gpu_driver_version() >= FIRST_VERSION_WITH_LIBRARIES;
}

CUresult kernel_launch_function(CUfunction function, struct kernel_call call, CUstream stream)
{
	return cuLaunchKernel(function, call.blocks, 1, 1, call.threads, 1, 1, 0, stream,
	                      kernel_params(&call), nullptr);
}

CUresult kernel_launch(struct kernel_call call, CUstream stream)
{
	CUfunction function = kernel_libraries_exist() ? (CUfunction)kernel_handle(call.kernel)
	                                               : kernel_function(call.kernel);

	return kernel_launch_function(function, call, stream);
}
