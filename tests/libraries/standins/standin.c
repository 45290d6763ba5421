#include "tests/libraries/standins/standin.h"

#include <stdlib.h>

#define FAILED 7
#define THREADS 256

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
			  ".visible .entry _Z10add_kernelPKfS0_Pfj(.param .u64 left, "
			  ".param .u64 right, .param .u64 sum, .param .u32 count)\n"
			  "{\nret;\n}\n"
			  ".visible .entry sampled_product(.param .align 8 .b8 product[208])\n"
			  "{\nret;\n}\n";

static_assert(sizeof(struct sampled_product) == 208, "the PTX gives its size");

struct standin_diary standin_diary;

/* A handle that outlives its context is never destroyed, which is no leak to report. */
static _Atomic(struct standin *) recent[64];
static _Atomic unsigned made;

static CUcontext current_context(void)
{
	CUcontext context = nullptr;

	cuCtxGetCurrent(&context);
	return context;
}

static bool is_at_home(const struct standin *standin, CUstream stream)
{
	CUcontext owner;

	return standin->major == MAJOR &&
	       (!standin->context || current_context() == standin->context) &&
	       !cuStreamGetCtx(stream, &owner) && owner == current_context();
}

int standin_create(void *handle)
{
	struct standin *standin = standin_diary.exhausted ? nullptr : calloc(1, sizeof(*standin));

	if (!standin || cuModuleLoadData(&standin->module, ptx) ||
	    cuModuleGetFunction(&standin->add, standin->module, "_Z10add_kernelPKfS0_Pfj") ||
	    cuModuleGetFunction(&standin->multiply, standin->module, "sampled_product")) {
		free(standin);
		return FAILED;
	}
	standin->major = MAJOR;
	standin->context = current_context();
	standin_diary.live_handles++;
	recent[made++ % 64] = standin;
	*(struct standin **)handle = standin;
	return 0;
}

int standin_give_common(void *handle)
{
	static struct standin common = {.major = MAJOR};
	CUlibrary library;

	if (!common.multiply &&
	    (cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0) ||
	     cuLibraryGetKernel((CUkernel *)&common.multiply, library, "sampled_product")))
		return FAILED;
	*(struct standin **)handle = &common;
	return 0;
}

int standin_destroy(void *handle)
{
	if (!standin_of(handle)->context)
		return 0;
	if (!is_at_home(handle, nullptr) || cuCtxSynchronize() ||
	    cuModuleUnload(standin_of(handle)->module))
		return FAILED;
	standin_diary.live_handles--;
	free(handle);
	return 0;
}

int standin_set_stream(void *handle, CUstream stream)
{
	if (!is_at_home(handle, stream))
		return FAILED;
	standin_of(handle)->stream = stream;
	return 0;
}

static int launch(const struct standin *standin, CUfunction kernel, unsigned blocks,
                  CUstream stream, void **parameters)
{
	if (!is_at_home(standin, stream))
		return FAILED;
	if (standin_diary.watching)
		standin_diary.latest = *standin;
	return cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, parameters, nullptr)
	               ? FAILED
	               : 0;
}

int standin_add(void *handle, CUstream stream, const void *in, void *out, unsigned count)
{
	return launch(handle, standin_of(handle)->add, (count + THREADS - 1) / THREADS, stream,
	              (void *[]){&in, &out, &out, &count});
}

int standin_multiply(void *handle, CUstream stream, struct sampled_product product)
{
	return launch(handle, standin_of(handle)->multiply, 1, stream, (void *[]){&product});
}

void standin_use_workspace(void *workspace, size_t size, CUstream stream)
{
	if (workspace && size)
		cuMemsetD8Async((CUdeviceptr)workspace + size - 1, STANDIN_SCRIBBLE, 1, stream);
}
