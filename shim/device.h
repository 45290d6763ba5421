/*
 * The visible GPUs, and the SMs that the policy grants on each.
 *
 * Threads: a device's lock guards the members below it. It is held across the driver calls that
 *          make and end contexts, and never during a launch.
 */
#pragma once

#include "shim/contexts/context.h"
#include "shim/partitions/split.h"

struct replay_mark;

struct device {
	int ordinal;
	char uuid[41];
	/* Itself if CUSHION_DEVICES allows it; else the GPU whose context is handed out instead. */
	struct device *stand_in;
	unsigned total_sms;
	/* The SM count that the program is told, or 0 for the driver's. */
	unsigned shown_sms;

	struct context primary;
	/* The default stream of threads that never chose a context; see lanes/lane.h. */
	struct lane root;
	/* The context of the last default-stream work by a thread that did. */
	_Atomic(struct context *) recent;
	struct queue queue;
	atomic_uint merged_count;
	atomic_uint native_count;
	/* The process has had a context or a partition here. */
	atomic_bool was_used;
	/* That of `plan`, once the process has agreed on it with the other tenants. */
	_Atomic uint64_t layout;
	/* Green contexts that the program made itself. */
	atomic_uint own_greens;
	_Atomic(struct replay_mark *) replay_marks;
	_Atomic(struct green *) greens;
	_Atomic(enum policy_priority) priority;
	/* Null until the process has had a priority here. */
	_Atomic(struct gate *) gate;

	pthread_mutex_t lock;
	/* The program's references to the primary context, its merged and green contexts included.
	 */
	unsigned primary_holds;

	struct context *merged;
	struct context *spare_contexts;
	bool planned;
	struct split_gpu gpu;
	struct partition_plan plan;
	enum policy_priority priorities[POLICY_PARTITIONS_MAX];
	/* How many merged contexts use each unit. */
	unsigned users[SM_UNITS_MAX];
	/* The index of this process's grant, once it has one, and the file that tells others so. */
	atomic_int grant;
	int claim;
};

extern struct device *devices;
extern int device_count;

/* Plans every GPU and opens the log. Stops the program if a limit cannot be applied. */
void devices_start(void);

/* In a forked child, whose descriptors would keep the locks of its parent alive. */
void devices_close_claims(void);

/* Null if there is no such GPU. */
static inline struct device *device_of(CUdevice ordinal)
{
	return ordinal >= 0 && ordinal < device_count ? &devices[ordinal] : nullptr;
}

static inline bool device_is_allowed(const struct device *device)
{
	return device->stand_in == device;
}

static inline unsigned device_shown_sms(const struct device *device)
{
	return device->shown_sms ?: device->total_sms;
}

/* The GPU of the current context, if the program is shown fewer SMs than that has; else null. */
struct device *device_with_fewer_sms(void);

/* With the lock: splits the GPU, unless that was done. */
bool device_plan(struct device *device, struct policy_error *error);

/* With the lock. */
void device_read_priorities(struct device *device, const struct policy *policy);

/* Whether the process is, or may turn out to be, urgent or background here. */
bool device_has_priority(struct device *device);
