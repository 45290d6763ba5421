/* Opens and closes tracks. */
#include "shim/recorder/track.h"

#include "shim/device.h"
#include "shim/helper.h"
#include "shim/lanes/capture.h"
#include "shim/log/log.h"
#include "shim/process.h"
#include "shim/recorder/fault.h"
#include "shim/recorder/file.h"
#include "shim/recorder/life.h"
#include "shim/recorder/markers.h"
#include "shim/recorder/prober.h"
#include "shim/recorder/recorder.h"
#include "shim/recorder/timing.h"

#include <sys/mman.h>

/* Up to here a new track is preferred to an old one, whose history would be lost. */
#define TRACKS_KEPT 32
/* After a search for a free track has failed, there is no other for this long. */
#define FULL_NS 1000000

struct track *tracks[RING_TRACKS];
atomic_uint track_count;

/* Held to open a track. A track's own lock is only tried under it. */
static pthread_mutex_t tracks_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t stream_count;
static _Atomic uint64_t full_until;
/* Speeds up track_find: the latest track of each key, which may since have gone to another. */
static struct table latest_tracks;

static struct track *add_track(void)
{
	size_t capacity = ring->capacity;
	size_t offset = ring_entries_offset(capacity, track_count);
	/* A marker and a start for each entry, and room for all to be spare. Little is touched. */
	size_t size = sizeof(struct track) + 4 * capacity * sizeof(CUevent);

	if (track_count == RING_TRACKS ||
	    !file_extend(offset, capacity * sizeof(struct ring_entry)))
		return nullptr;

	struct track *track =
		mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (track == MAP_FAILED)
		return nullptr;
	track->slot = track_count;
	track->shared = &ring->tracks[track_count];
	track->entries = (struct ring_entry *)((char *)ring + offset);
	track->mask = capacity - 1;
	track->is_traced = process_policy.trace;
	track->markers = (_Atomic(CUevent) *)(track + 1);
	track->starts = (CUevent *)(track + 1) + capacity;
	track->spares = track->starts + capacity;
	pthread_mutex_init(&track->lock, nullptr);
	/* NOLINTNEXTLINE(bugprone-unused-return-value): no other thread has it yet. */
	pthread_mutex_trylock(&track->lock);
	tracks[track_count] = track;
	ring->track_count = ++track_count;
	return track;
}

/* A thread's record goes to a new thread when it exits. */
bool track_has_owner(const struct track *track)
{
	const struct thread *owner = track->owner;

	return owner->taken && owner->id == track->shared->thread;
}

static bool has_finished(struct track *track)
{
	struct driver_scope scope = driver_enter(nullptr);

	if (track->context)
		markers_ask(track, track->queued);
	driver_leave(scope);
	return track->shared->done >= track->shared->head;
}

static struct track *take_old_track(void)
{
	static unsigned next;

	for (unsigned tried = 0; tried < track_count; tried++) {
		struct track *track = tracks[next++ % track_count];

		if ((track->key && track_has_owner(track)) || pthread_mutex_trylock(&track->lock))
			continue;
		if (has_finished(track))
			return track;
		pthread_mutex_unlock(&track->lock);
	}
	return nullptr;
}

static uint32_t number_stream(const void *lane)
{
	EACH_TRACK(track)
		if (lane && track->key && track->lane == lane)
			return track->shared->stream;
	return ++stream_count;
}

static struct lane *lane_behind(const struct lane_op *op)
{
	struct context *context = lane_is_legacy(op->stream) ? context_current() : nullptr;

	return op->lane
	               ?: context               ? &context->default_lane
	          : lane_is_default(op->stream) ? nullptr
	                                        : lane_of(op->stream);
}

/* A green context of the program's own takes the events of its GPU's primary context. */
static struct context *context_behind(const struct lane *lane)
{
	struct context *context = lane ? lane->owner : context_current();
	CUdevice ordinal = -1;

	if (context)
		return context;
	driver.cuCtxGetDevice(&ordinal);
	return device_of(ordinal) && devices[ordinal].primary.alive ? &devices[ordinal].primary
	                                                            : nullptr;
}

static enum ring_order order_of(const struct lane *lane, CUstream stream)
{
	if (!lane)
		return stream == CU_STREAM_PER_THREAD ? RING_BLOCKING : RING_NON_BLOCKING;
	if (lane->kind == LANE_NON_BLOCKING)
		return RING_NON_BLOCKING;
	return lane->kind <= LANE_DEFAULT ? RING_DEFAULT : RING_BLOCKING;
}

/* Wide and narrowed launches hold their lane alone, and step aside to another of its streams. */
static const struct green *partition_of(const struct lane_op *op)
{
	if (!op->lane || !op->alone)
		return lane_partition(op);
	for (const struct backing *backing = op->lane->backings; backing; backing = backing->next)
		if (backing->stream == op->stream)
			return backing->green;
	return nullptr;
}

static void assign(struct track *track, const struct lane_op *op, const struct lane *lane,
                   const struct context *context)
{
	struct ring_track *shared = track->shared;
	const struct green *green = partition_of(op);

	track->key = nullptr;
	if (track->context != context->real)
		markers_destroy(track);
	track->context = context->real;
	track->stream = op->stream;
	track->owner = this_thread;
	/* A per-thread stream has no name in other threads. */
	track->can_ask = lane && op->stream != CU_STREAM_PER_THREAD;
	track->follows_gap = false;
	track->timed = track->unmarked = shared->first = shared->head;
	shared->handle = (uintptr_t)((lane ? lane->home : op->stream) ?: CU_STREAM_LEGACY);
	shared->context = (uintptr_t)context->real;
	shared->stream = number_stream(lane);
	shared->thread = this_thread->id;
	shared->gpu = context->device->ordinal;
	shared->sms = green ? green->sms : 0;
	shared->order = order_of(lane, op->stream);
	shared->answer = RING_NO_NEWS;
	track->lane = lane;
}

static struct track *open_track(const struct lane_op *op, const void *key)
{
	const struct lane *lane = lane_behind(op);
	const struct context *context = context_behind(lane);

	if (!context || !recorder_start())
		return nullptr;
	pthread_mutex_lock(&tracks_lock);

	struct track *track =
		(track_count < TRACKS_KEPT ? nullptr : take_old_track()) ?: add_track();

	if (track) {
		assign(track, op, lane, context);
		track->key = key;
		table_put(&latest_tracks, key, track);
		pthread_mutex_unlock(&track->lock);
	} else {
		full_until = helper_now() + FULL_NS;
	}
	pthread_mutex_unlock(&tracks_lock);
	if (!track && log_first("unrecorded_stream", 0))
		log_event("unrecorded_stream", LOG_FIELDS(LOG_NUMBER("limit", RING_TRACKS)));
	return track;
}

static bool is_own(const struct track *track, const void *key)
{
	return track->key == key && track->owner == this_thread && track_has_owner(track);
}

SLOW_PATH struct track *track_find(const struct lane_op *op, const void *key)
{
	struct track *latest = table_find(&latest_tracks, key);

	if (latest && is_own(latest, key))
		return latest;
	if (latest)
		EACH_TRACK(track)
			if (is_own(track, key))
				return track;
	return full_until && helper_now() < full_until ? nullptr : open_track(op, key);
}

/* Nobody can ask the stream about its tail later. */
void recorder_forget_stream(CUstream stream)
{
	if (lane_is_default(stream))
		return;
	table_take(&latest_tracks, stream);
	EACH_TRACK(track) {
		if (track->key != stream)
			continue;
		pthread_mutex_lock(&track->lock);
		if (track->key == stream) {
			if (!capture_is_on(stream))
				markers_close_tail(track);
			track->can_ask = false;
			track->key = nullptr;
		}
		pthread_mutex_unlock(&track->lock);
	}
}

void recorder_forget_context(CUcontext real)
{
	prober_ask_all("the end of a context");
	EACH_TRACK(track) {
		pthread_mutex_lock(&track->lock);
		if (track->context == real) {
			markers_destroy(track);
			if (track->shared->answer != RING_FAULTED)
				track_set_done(track, track->queued);
			if (track->key)
				table_take(&latest_tracks, track->key);
			track->context = nullptr;
			track->key = nullptr;
		}
		pthread_mutex_unlock(&track->lock);
	}
	timing_forget_context(real);
}

/* Asking a stream would spoil its capture. Whoever asks next sees captures_open. */
void recorder_expect_capture(void)
{
	EACH_TRACK(track) {
		pthread_mutex_lock(&track->lock);
		pthread_mutex_unlock(&track->lock);
	}
}

/* A null stream stands for all. */
static bool is_covered(const struct ring_track *shared, CUstream stream,
                       const struct context *context)
{
	if (context && shared->context != (uintptr_t)context->real)
		return false;
	if (stream == CU_STREAM_LEGACY)
		return shared->order != RING_NON_BLOCKING;
	return !stream || shared->handle == (uintptr_t)stream;
}

/* Returns whether the thread has no unfinished work left on the track. */
static bool finish_if_covered(struct track *track, CUstream stream, const struct context *context)
{
	if (!track->key || load_relaxed(&track->owner) != this_thread || !track_has_owner(track))
		return true;
	if (is_covered(track->shared, stream, context))
		track_set_done(track, load_relaxed(&track->queued));
	return track->shared->done >= load_relaxed(&track->queued);
}

/* Other threads may have queued more since the wait began. */
static void finish_own_tracks(CUstream stream, const struct context *context)
{
	uint64_t *unwaited = this_thread->unwaited;

	for (size_t word = 0; word < ARRAY_SIZE(this_thread->unwaited); word++)
		for (uint64_t left = unwaited[word]; left; left &= left - 1)
			if (finish_if_covered(tracks[64 * word + __builtin_ctzll(left)], stream,
			                      context))
				unwaited[word] &= ~(left & -left);
}

void recorder_stream_waited(CUstream stream)
{
	const struct context *context = lane_is_default(stream) ? context_current() : nullptr;

	/* Merged contexts have a default stream each, under one handle. */
	if (!lane_is_default(stream) || (context && !context->device->merged_count))
		finish_own_tracks(stream ?: CU_STREAM_LEGACY, context);
}

void recorder_context_waited(CUcontext handle)
{
	const struct context *context = context_or_current(handle);

	if (context && !context_is_merged(context))
		finish_own_tracks(nullptr, context);
}
