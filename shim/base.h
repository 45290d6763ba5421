/* The few things that every part of the library uses. */
#pragma once

/* Declares every version of every driver function under its exported name. */
#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* cuda.h renames these to their per-thread or newest form; here each name means its symbol. */
#include "gen/driver_names.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define EXPORT __attribute__((visibility("default")))
#define SLOW_PATH __attribute__((noinline, cold))
/* A preloaded library has a place in static TLS, which is read without a call. */
#define THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

static inline CUresult first_error(CUresult first, CUresult second)
{
	return first ? first : second;
}
