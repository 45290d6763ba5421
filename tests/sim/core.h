/*
 * The simulated driver's settings, lock, threads and objects.
 *
 * The driver function NAME is defined as impl_NAME; generate.py wraps it in call_begin and
 * call_end. Nothing is ever freed, so a stale handle is recognised instead of crashing.
 *
 * Threads: one lock guards everything. Only waits and host functions release it.
 * Fork:    a child of an initialised process gets NOT_INITIALIZED, as on the real driver.
 */
#pragma once

/* Declares every export under its own name, with no renaming macros. */
#define __CUDA_API_VERSION_INTERNAL
#include "tests/sim/sim.h"

#include "gen/sim/impl.h"

#include <stddef.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

#define TRY(call)                                                                                  \
	do {                                                                                       \
		CUresult tried = (call);                                                           \
		if (tried)                                                                         \
			return tried;                                                              \
	} while (0)
#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)
#define SET_IF_WANTED(output, value) ((output) ? (void)(*(output) = (value)) : (void)0)

#define GPUS_MAX 8
#define GPU_SMS 132
#define GPU_MEMORY (UINT64_C(80) << 30)
#define CONTEXT_STACK_MAX 64

extern struct settings {
	int gpus;
	int version;
	int compute_mode;
	const char *failure;
	bool peer;
	bool mps;
	bool count_races;
	bool benchmark;
	bool host_time;
	bool keeps_up;
	/* In bytes; 0 unless processes share a small GPU. */
	size_t common_memory;
} settings;

extern const struct entry_point {
	const char *name;
	int version;
	bool per_thread;
	void *address;
} entry_points[];

extern thread_local struct thread {
	CUcontext current;
	CUcontext below[CONTEXT_STACK_MAX];
	unsigned depth;
	/* 0 until the first call. */
	unsigned id;
	const char *call;
	bool per_thread_call;
	bool in_host_function;
	CUstreamCaptureMode capture_mode;
	const struct sim_launch *last_launch;
} thread __attribute__((tls_model("initial-exec")));

CUresult call_begin(const char *name, bool per_thread);
CUresult call_end(CUresult result);
CUresult call_missing(const char *name);

void core_lock(void);
void core_unlock(void);
uint64_t core_now(void);

/* Zeroed memory that lasts as long as the process. */
void *keep(size_t size);
void *keep_copy(const void *data, size_t size);

/* Ends the process, for what would crash the real driver or what cannot be simulated. */
[[noreturn, gnu::format(printf, 1, 2)]] void core_die(const char *format, ...);
[[gnu::format(printf, 1, 2)]] void core_race(const char *format, ...);

/* Kinds that sim_live does not count. */
enum {
	OBJECT_PRIMARY = SIM_OBJECT_KINDS,
	OBJECT_DEFAULT_STREAM,
	OBJECT_FUNCTION,
	OBJECT_KERNEL,
	OBJECT_LIBRARY_MODULE,
	OBJECT_INNER_GRAPH,
	OBJECT_KINDS
};

/* The first member of whatever a handle points to. */
struct object {
	int kind;
	enum {
		ALIVE,
		DESTROYED,
		ORPHANED
	} state;
	unsigned long long id;
	/* The context that takes it along when it ends, or null. */
	CUcontext owner;
	struct object *next;
};

#define LIVE_FOREACH(type, item, kind)                                                             \
	for (type item = object_live(objects[kind]); item;                                         \
	     item = object_live(((struct object *)item)->next))

extern struct object *objects[OBJECT_KINDS];

void *object_new(int kind, size_t size, CUcontext owner);
/* Gives a destroyed object's address to a new one, as the real driver's allocator does. */
void *object_recycle(int kind, size_t size, CUcontext owner);
void *object_live(struct object *first);
CUresult object_check(const void *handle, int kind);
CUresult object_destroy(void *handle, int kind);
void objects_orphan(CUcontext owner);
