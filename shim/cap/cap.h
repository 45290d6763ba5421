/*
 * CUSHION_MEMORY: what this process holds on each GPU, and whether its family may take more.
 *
 * Use is counted even with no cap, so that one can be set later. A cap below the present use takes
 * nothing away; allocations fail until enough has been freed.
 *
 * Threads: an account's lock is never held across a driver call.
 * Fork:    the child closes the ledgers, so that it does not keep its parent's share alive.
 */
#pragma once

#include "shim/cap/room.h"
#include "shim/device.h"

/* Whether any GPU or partition has a cap. */
extern atomic_bool cap_exists;

/* Null for host memory. */
static inline struct device *cap_device_at(CUmemLocation location)
{
	if (location.type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN)
		return device_of(location.localized.deviceId);
	return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? device_of(location.id) : nullptr;
}

/* Stops the program if the cap cannot be applied. */
void cap_start(void);

/* Null unless this process has started and sees that GPU. */
struct device *cap_device_named(const char *uuid);

/* Applies the CUSHION_MEMORY of `next`, or else changes nothing. It makes no driver call. */
bool cap_change(const struct policy *next, struct policy_error *error);

/* This process's own use, in bytes. */
uint64_t cap_used(struct device *device);

/* 0 if there is no cap. */
uint64_t cap_limit(struct device *device);

/* The cap and what is left of it. */
struct room cap_room(struct device *device);

/* With 0, it says whether the present use fits. */
bool cap_fits(struct device *device, uint64_t bytes);

/* Counts `bytes` if they fit. */
bool cap_try(struct device *device, uint64_t bytes);

/* Counts a change that has already happened. */
void cap_adjust(struct device *device, int64_t bytes);

/* Logs that `bytes` did not fit, and returns the error for that. */
CUresult cap_refuse(struct device *device, uint64_t bytes);
