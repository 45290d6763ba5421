/*
 * Keeps a lane from moving while a call is queued on it, with no write to shared memory.
 *
 * A reader names the lane in its own thread record and then checks `readers`. A writer sets that to
 * HOLD_LOCKED and then waits until no record names the lane. Both steps are sequentially
 * consistent, so at least one side sees the other.
 *
 * Between writers, `readers` says whose records the next one must check: nobody's, one thread's, or
 * everyone's. A reader changes it only on its first visit.
 */
#pragma once

#include "shim/lanes/lane.h"

/* Any other value is the address of a thread's record. */
enum {
	HOLD_NOBODY,
	HOLD_EVERYONE,
	HOLD_LOCKED,
};

void hold_lock(struct lane *lane);
/* Fails if any thread is using the lane. */
bool hold_try_lock(struct lane *lane);
void hold_unlock(struct lane *lane);

/* Turns the lock into a reader's hold, with no gap between them. */
void hold_downgrade(struct lane *lane);

bool hold_enrol(struct lane *lane);

static inline void hold_leave(void)
{
	atomic_store_explicit(&this_thread->inside, nullptr, memory_order_release);
}

static inline bool hold_try_enter(struct lane *lane)
{
	this_thread->inside = lane;

	uintptr_t readers = lane->readers;

	return likely(readers == (uintptr_t)this_thread || readers == HOLD_EVERYONE) ||
	       hold_enrol(lane);
}

/* Gives way to another thread. A long wait sleeps, as that thread may be blocked in the driver. */
void hold_pause(unsigned *attempts);
