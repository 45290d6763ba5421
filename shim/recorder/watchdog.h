/*
 * The thread that notices a stream which makes no progress. It only reads the ring.
 *
 * A stream's time counts while the driver says that it is busy with the same oldest work. It does
 * not count while the stream waits for another, the gate is closed or the process is stopped.
 */
#pragma once

#include <stdint.h>

bool watchdog_start(uint64_t period_ns);

/* Notes the hangs that have ended since its last look. */
void watchdog_stop(void);
