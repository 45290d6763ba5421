/*
 * Shows whether this process's work is being held at the gate.
 *
 * Each check goes on until it has seen what it expects, or the case times out. So a slow machine
 * makes it slower, and never makes it fail.
 */
#pragma once

#include "tests/scenarios/common/graphs.h"
#include "tests/support/rival.h"

#define BACKGROUND "CUSHION_PRIORITY=background"

/* `work` runs something, waits for it, and returns the time taken. Several runs are long, and end.
 */
void expect_held_in(uint64_t (*work)(void));
/* No run is long, for longer than the gate is ever forced open. */
void expect_free_in(uint64_t (*work)(void));

/* Both use time_kernel. Their argument is ignored, so that a rival can run them too. */
rival_task expect_held;
rival_task expect_free;
