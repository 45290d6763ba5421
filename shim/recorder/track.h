/*
 * Inside recorder/: the private side of a track, which is one thread's work on one real stream.
 *
 * Tracks are never freed. One whose stream or thread has gone is used again once it has finished.
 *
 * Threads: the owner adds entries and markers with no lock. Any other thread holds `lock` while it
 *          uses the track's stream, context or events, and so does whoever ends one of those.
 */
#pragma once

#include "recorder/ring.h"
#include "shim/lanes/lane.h"
#include "shim/recorder/subject.h"
#include "shim/table.h"

struct track {
	/* Its real stream, or stands for a default one. Null once that is gone. */
	_Atomic(const void *) key;
	_Atomic(struct thread *) owner;
	struct ring_track *shared;
	struct ring_entry *entries;
	/* The capacity less one. */
	uint64_t mask;
	/* The driver has accepted the entries below. */
	_Atomic uint64_t queued;
	/* Entries from here on have no marker after them. */
	uint64_t unmarked;
	/* The markers of the entries below are spare again. */
	uint64_t recycled;
	unsigned slot;
	/* Another thread can ask the stream itself about a tail, so markers may be left out. */
	bool can_ask;
	bool is_traced;
	/* Of the entry that is being added. */
	bool wants_marker;
	bool follows_gap;

	pthread_mutex_t lock;
	CUstream stream;
	/* Real. Null once it is gone, and the events with it. */
	CUcontext context;
	/* What the tracks of one of the program's streams have in common. */
	const void *lane;
	/* By entry: its marker, and if traced the event before it. Either may be null. */
	_Atomic(CUevent) *markers;
	CUevent *starts;
	CUevent *spares;
	unsigned spare_count;
	/* Device times have been read for the entries below. */
	_Atomic uint64_t timed;

	/* The pointers of the last RING_CAPACITY entries, which are kept out of the file. */
	CUdeviceptr pointers[RING_CAPACITY][SUBJECT_POINTERS_MAX];
};

static_assert(THREAD_TRACKS == RING_TRACKS, "a thread has a bit for each");

extern struct track *tracks[RING_TRACKS];
extern atomic_uint track_count;

#define EACH_TRACK(each)                                                                           \
	for (struct track **each##_at = tracks, **each##_end = tracks + track_count, *each;        \
	     each##_at < each##_end && (each = *each##_at); each##_at++)

/* Null if there is none and none can be opened. */
struct track *track_find(const struct lane_op *op, const void *key);

bool track_has_owner(const struct track *track);

static inline struct track *track_of(const struct lane_op *op)
{
	const void *key = op->stream;

	if (lane_is_default(op->stream)) {
		if (unlikely(!this_thread->real))
			return nullptr;
		key = (char *)this_thread->real + (op->stream == CU_STREAM_PER_THREAD);
	}

	struct track **cached = &this_thread->tracks[table_hash(key) % THREAD_TRACKS];
	struct track *track = *cached;

	if (likely(track && atomic_load_explicit(&track->key, memory_order_acquire) == key &&
	           load_relaxed(&track->owner) == this_thread))
		return track;
	return *cached = track_find(op, key);
}

static inline struct ring_entry *track_entry(const struct track *track, uint64_t index)
{
	return &track->entries[index & track->mask];
}

static inline void track_set_done(struct track *track, uint64_t done)
{
	uint64_t known = track->shared->done;

	while (known < done && !atomic_compare_exchange_weak(&track->shared->done, &known, done))
		continue;
}
