/*
 * The ring: the file in the run folder that holds a process's recent work.
 *
 *     header, with the tracks | names | the entries of track 0 | those of track 1 | ...
 *
 * A track is what one thread has queued on one real stream, so a launch writes to nothing shared.
 * The process holds a shared flock on the file while it lives.
 *
 * Readers trust nothing in it. Any change to the layout needs a new RING_VERSION.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* A ring's name is the prefix, the PID, a dash and six random characters. */
#define RING_FILE_PREFIX "ring-"
#define RING_FILE_PATTERN RING_FILE_PREFIX "%*u-%*6c%n"
#define RING_SIGNATURE "cushion-ring"
#define RING_VERSION 1

/* Each part starts at a multiple of this, which is a whole number of pages on any machine. */
#define RING_BLOCK ((size_t)64 << 10)
#define RING_NAMES_SIZE (64 * RING_BLOCK)
#define RING_TRACKS 256
/* Entries per track. The smaller is twice the launches that the driver lets a stream queue. */
#define RING_CAPACITY 2048
#define RING_CAPACITY_TRACED 65536

enum ring_kind {
	RING_KERNEL = 1,
	RING_GRAPH,
	/* A copy or a set. */
	RING_COPY,
	/* For an event, a value in memory or a semaphore. */
	RING_WAIT,
	/* A host function, a prefetch and the like. */
	RING_CALL,
	/* Of an event. It is no work, and only shows what a wait is for. */
	RING_RECORD,
	RING_KINDS
};

struct ring_entry {
	/* When it was queued, in ticks. */
	uint64_t time;
	/* Two ring_names: what it is, and the library call that it was made in, or 0. */
	uint32_t name;
	uint32_t call;
	uint8_t kind;
	/* A marker follows it, so whether it has finished can be asked. */
	uint8_t is_marked;
	/* Entries before it were left out, as the track was full of unfinished ones. */
	uint8_t follows_gap;
	uint8_t is_timed;
	uint32_t grid[3];
	uint16_t block[3];
	/* How many of a kernel's pointers were kept, and of those the first that are parameters. */
	uint8_t pointer_count;
	uint8_t whole_count;
	/* If timed. The start counts from an unknown moment, which is one for a whole context. */
	float device_ms;
	int64_t device_start_ns;
	/* A graph's or an event's handle, or the bytes of a copy. */
	uint64_t detail;
};

/* Legacy ordering: a default stream and the blocking ones wait for each other. */
enum ring_order {
	RING_NON_BLOCKING,
	RING_BLOCKING,
	RING_DEFAULT,
};

struct ring_track {
	/* Entry i lies at i modulo the capacity. This one is written before the driver's call. */
	alignas(128) _Atomic uint64_t head;
	/* All entries below are known to have finished. */
	_Atomic uint64_t done;
	/* Those below are of the slot's earlier uses. */
	uint64_t first;
	/* As the program knows it; 1 for a legacy stream and 2 for a per-thread one. */
	uint64_t handle;
	uint64_t context;
	/* One number for all the tracks of a program's stream. */
	uint32_t stream;
	_Atomic uint32_t thread;
	uint32_t gpu;
	/* 0 for the whole GPU. */
	uint32_t sms;
	uint32_t order;
	/* What the driver said when it was last asked: an enum ring_answer. */
	_Atomic uint32_t answer;
	/* For how long the oldest unfinished entry of the stream, which is here, has been so. */
	_Atomic uint64_t stalled_ms;
};

enum ring_answer {
	RING_NO_NEWS,
	/* Of the entries from `done` to the next marker, the last has not finished. */
	RING_BUSY,
	RING_FAULTED,
};

/* Names, and the strings and lists in them, are offsets from the start of the names; 0 is none. */
struct ring_name {
	/* A kernel's symbol or a function's name, and the file of the code that called it. */
	uint32_t text;
	uint32_t library;
	/* It waits for other ranks, or holds a kernel that does. */
	uint32_t is_collective;
	/* A graph's kernel nodes, and a list of the names of the different kernels among them. */
	uint32_t node_count;
	uint32_t kernel_count;
	uint32_t kernels;
};

struct ring_header {
	char signature[16];
	uint32_t version;
	uint32_t pid;
	uint64_t pid_namespace;
	uint32_t capacity;
	_Atomic uint32_t track_count;
	_Atomic uint32_t names_used;
	/* One moment in nanoseconds since 1970 and in ticks. */
	uint64_t started_ns;
	uint64_t started_ticks;
	_Atomic uint64_t ticks_per_second;
	/* The message of the fault, or of a hang that still lasts. */
	char trouble[1024];
	struct ring_track tracks[RING_TRACKS];
};

static_assert(sizeof(struct ring_entry) == 64, "a launch writes one cache line");
static_assert(sizeof(struct ring_header) <= RING_BLOCK, "the names start at the second block");

static inline size_t ring_entries_offset(size_t capacity, unsigned slot)
{
	return RING_BLOCK + RING_NAMES_SIZE + slot * capacity * sizeof(struct ring_entry);
}
