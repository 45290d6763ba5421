/*
 * What the stand-in libraries share. They have NVIDIA's names, sonames and symbol versions, and run
 * on the simulated driver. Their work is a kernel of the handle's context: a sampled product, or
 * else `out += in`.
 *
 * They are as strict as the strictest real call: a foreign context or stream is an error.
 */
#pragma once

#include "tests/libraries/standins/sampled.h"

#include <cuda.h>

/* The version of the library being built. */
#ifndef MAJOR
#define MAJOR 13
#endif

/* The floats in each operand. */
#define OPERAND_FLOATS 4096

struct standin_settings {
	int math_mode;
	int pointer_mode;
	int atomics_mode;
	int sm_target;
	int emulation;
	void *workspace;
	size_t workspace_size;
};

struct standin {
	/* The version of the library that made it. */
	int major;
	CUcontext context;
	CUmodule module;
	CUfunction add;
	CUfunction multiply;
	CUstream stream;
	struct standin_settings settings;
	/* A handle of another library, or state that cannot be copied. */
	void *inner;
	unsigned position;
};

/* Each library exports one as `standin_diary`. */
struct standin_diary {
	_Atomic int live_handles;
	/* Makes creation fail. */
	bool exhausted;
	/* The handle of the latest work, as it was then, if `watching` is set. */
	bool watching;
	struct standin latest;
	/* Products with fewer results sum in another order, unless the caller names the kernel. */
	int64_t reverses_below;
	/* Each product launches a second kernel. */
	bool emulates;
	/* It refuses a named algorithm, as cuBLASLt does if that has clusters and it found none. */
	bool refuses_algorithms;
	/* As in cuBLASLt 13, every creation gives one handle, which works in any context. */
	bool has_common_handle;
};

#define STANDIN_API __attribute__((visibility("default")))

extern STANDIN_API struct standin_diary standin_diary;

/* These return 0, or a status that every library takes for an error. */
int standin_create(void *handle);
int standin_give_common(void *handle);
int standin_destroy(void *handle);
int standin_set_stream(void *handle, CUstream stream);
int standin_add(void *handle, CUstream stream, const void *in, void *out, unsigned count);
int standin_multiply(void *handle, CUstream stream, struct sampled_product product);

/* Work leaves this in the last byte of its workspace. */
#define STANDIN_SCRIBBLE 0x5a
#define STANDIN_PLAN_WORKSPACE 1024

void standin_use_workspace(void *workspace, size_t size, CUstream stream);

static inline struct standin *standin_of(void *handle)
{
	return handle;
}

/* The same on the handle's stream, for whole operands. */
static inline int standin_work(void *handle, const void *in, void *out)
{
	return standin_add(handle, standin_of(handle)->stream, in, out, OPERAND_FLOATS);
}
