/* The stand-in for PyTorch's allocator, programs/c10_cuda.c. */
#pragma once

#include "tests/scenarios/common/scenario.h"

/* Calls a function with that library on the stack. */
#define FROM_TORCH(function, ...)                                                                  \
	CHECK(((CUresult (*)(void *, uint64_t *))torch_function("c10_call"))(                      \
		function, (uint64_t[5]){__VA_ARGS__}))

void *torch_function(const char *name);
