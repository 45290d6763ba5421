/*
 * Under a lowered SM count, cuBLASLt finds no clusters beyond pairs (hooks/occupancy.c), and
 * refuses an algorithm that has them. A program may have saved one, so the library then chooses
 * another.
 */
#pragma once

#include "shim/rebind/call.h"

#include <cublasLt.h>

/* A refused call has queued nothing, so it can be made again. */
static inline bool algorithm_was_refused(enum function_id id, int status)
{
	return unlikely(status == CUBLAS_STATUS_NOT_SUPPORTED) && id == FUNCTION_cublasLtMatmul;
}

/* For such a call. Returns its new status, which is the same if the refusal has another cause. */
int algorithm_replace(const struct call *call);
