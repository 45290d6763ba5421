/*
 * Markers: events that follow entries, and show how far a stream has come.
 *
 * A thread earns one every MARKERS_SPACING_US and can save up MARKERS_BURST, so only a thread that
 * keeps launching faster than that leaves entries unmarked. Markers are free while the GPU is
 * behind, as the program is then not waiting for the host.
 */
#pragma once

#include "shim/recorder/track.h"

#define MARKERS_SPACING_US 1000
#define MARKERS_BURST 128
/* The most entries that share one marker. */
#define MARKERS_GAP_MAX 32

static inline bool markers_are_due(const struct track *track, uint64_t index, uint64_t now)
{
	return now >= this_thread->marker_due || index - track->unmarked >= MARKERS_GAP_MAX - 1 ||
	       !track->can_ask || track->is_traced;
}

/* The owner's, after the driver has accepted the last entry. */
void markers_add(struct track *track);

/* The owner's: marks the last entry if it has no marker. */
void markers_close_tail(struct track *track);

/* The owner's, when all its entries are in use. False if they are all unfinished. */
bool markers_make_room(struct track *track);

/* The owner's: records an event on the track's stream. Null on failure. */
CUevent markers_record(struct track *track);
void markers_put_back(struct track *track, CUevent event);

/*
 * Advances `done` as far as the markers before `end` allow. Returns CUDA_ERROR_NOT_READY if one of
 * them has not been reached. The thread must be in relaxed capture mode.
 */
CUresult markers_ask(struct track *track, uint64_t end);

/* With the lock, while the track is not in use. */
void markers_destroy(struct track *track);
