/* Cushion's own threads, and the clock that they keep. */
#pragma once

#include <stdint.h>

/* Starts a detached thread that takes none of the program's signals. */
bool helper_start(const char *name, void *(*run)(void *), void *argument);

/* Monotonic nanoseconds. */
uint64_t helper_now(void);

static inline uint64_t helper_milliseconds(void)
{
	return helper_now() / 1000000;
}
