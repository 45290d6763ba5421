#include "shim/recorder/markers.h"

#include "shim/driver.h"
#include "shim/recorder/file.h"
#include "shim/recorder/timing.h"

#include <sys/param.h>

/* How often a thread looks at its own markers, and the age from which an unreached one is late. */
#define CHECK_EVERY_US 2000
#define LATE_US 1000
/* The same in markers and in entries, so that a deep queue is noticed before a burst is spent. */
#define CHECK_EVERY_MARKERS 64
#define LATE_ENTRIES 48

static uint64_t ticks_in(unsigned microseconds)
{
	return load_relaxed(&ring->ticks_per_second) * microseconds / 1000000;
}

static _Atomic(CUevent) *marker_at(const struct track *track, uint64_t index)
{
	return &track->markers[index & track->mask];
}

/*
 * A binary search that starts at the newest. The owner may meanwhile reuse the marker of a finished
 * entry for a later one; whatever it then says, `done` only ever moves over finished entries.
 */
CUresult markers_ask(struct track *track, uint64_t end)
{
	uint64_t low = track->shared->done;
	CUresult answer = CUDA_SUCCESS;

	for (uint64_t middle = end; low < end; middle = low + (end - low + 1) / 2) {
		uint64_t after = middle;
		CUevent marker = nullptr;

		while (after > low && !(marker = *marker_at(track, after - 1)))
			after--;

		CUresult result = marker ? driver.cuEventQuery(marker) : CUDA_SUCCESS;

		if (result && result != CUDA_ERROR_NOT_READY)
			return result;
		if (result) {
			answer = result;
			end = after - 1;
			continue;
		}
		if (marker)
			track_set_done(track, after);
		low = middle;
	}
	return answer;
}

static CUresult ask_as_owner(struct track *track, uint64_t end)
{
	struct driver_scope scope = driver_enter(nullptr);
	CUresult answer = markers_ask(track, end);

	if (track->is_traced && !pthread_mutex_trylock(&track->lock)) {
		timing_read(track);
		pthread_mutex_unlock(&track->lock);
	}
	driver_leave(scope);
	return answer;
}

void markers_put_back(struct track *track, CUevent event)
{
	if (event)
		track->spares[track->spare_count++] = event;
}

static void recycle(struct track *track, uint64_t end)
{
	for (; track->recycled < end; track->recycled++) {
		_Atomic(CUevent) *marker = marker_at(track, track->recycled);

		markers_put_back(track, load_relaxed(marker));
		store_relaxed(marker, nullptr);
		if (track->is_traced)
			timing_drop_start(track, track->recycled);
	}
}

/* The next device time is measured from the last timed entry's marker. */
static void recycle_finished(struct track *track)
{
	recycle(track, track->is_traced ? MAX(track->timed, 1) - 1 : track->shared->done);
}

CUevent markers_record(struct track *track)
{
	CUevent event = nullptr;

	if (!track->spare_count)
		recycle_finished(track);
	if (track->spare_count) {
		event = track->spares[--track->spare_count];
	} else {
		struct driver_scope scope = driver_enter(track->context);

		if (driver.cuEventCreate(&event, track->is_traced ? 0 : CU_EVENT_DISABLE_TIMING))
			event = nullptr;
		driver_leave(scope);
	}
	if (!event || !driver.cuEventRecord(event, track->stream))
		return event;
	markers_put_back(track, event);
	return nullptr;
}

void markers_close_tail(struct track *track)
{
	uint64_t end = load_relaxed(&track->queued);
	CUevent marker =
		MAX(track->unmarked, track->shared->done) < end ? markers_record(track) : nullptr;

	track->unmarked = end;
	/* The entry may have been found finished, and recycled, just now. */
	if (track->recycled >= end) {
		markers_put_back(track, marker);
	} else if (marker) {
		atomic_store_explicit(marker_at(track, end - 1), marker, memory_order_release);
		track_entry(track, end - 1)->is_marked = true;
	}
}

static bool gpu_is_behind(struct track *track, uint64_t now)
{
	uint64_t late_before = now - ticks_in(LATE_US);
	uint64_t end = MAX(track->shared->done, MAX(track->queued, LATE_ENTRIES) - LATE_ENTRIES);

	while (end < track->unmarked && track_entry(track, end)->time <= late_before)
		end++;
	return ask_as_owner(track, end) == CUDA_ERROR_NOT_READY;
}

void markers_add(struct track *track)
{
	struct thread *thread = this_thread;
	uint64_t now = track_entry(track, load_relaxed(&track->queued) - 1)->time;
	uint64_t spacing = ticks_in(MARKERS_SPACING_US);
	uint64_t full_purse = now - MIN(now, MARKERS_BURST * spacing);

	if (++thread->markers_unchecked >= CHECK_EVERY_MARKERS || now >= thread->check_due) {
		thread->markers_unchecked = 0;
		thread->check_due = now + ticks_in(CHECK_EVERY_US);
		thread->gpu_is_behind = gpu_is_behind(track, now);
	}
	if (thread->gpu_is_behind)
		thread->marker_due = full_purse;
	else if (now >= thread->marker_due)
		thread->marker_due = MAX(thread->marker_due, full_purse) + spacing;
	markers_close_tail(track);
}

SLOW_PATH bool markers_make_room(struct track *track)
{
	uint64_t end = load_relaxed(&track->queued);

	recycle_finished(track);
	if (end - track->recycled > track->mask) {
		ask_as_owner(track, end);
		recycle_finished(track);
	}
	return end - track->recycled <= track->mask;
}

void markers_destroy(struct track *track)
{
	recycle(track, track->queued);
	while (track->spare_count)
		driver.cuEventDestroy_v2(track->spares[--track->spare_count]);
}
