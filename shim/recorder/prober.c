#include "shim/recorder/prober.h"

#include "shim/lanes/capture.h"
#include "shim/recorder/fault.h"
#include "shim/recorder/loop.h"
#include "shim/recorder/markers.h"
#include "shim/recorder/timing.h"

/* What one round has found so far. */
struct round {
	CUresult error;
	/* The streams with a marker that has not been reached. */
	uint32_t busy[RING_TRACKS];
	unsigned busy_count;
	/* A context with such a stream that is tied to its default stream. */
	CUcontext tied;
	/* By slot: 0, or one more than the end of entries that only the stream can tell about. */
	uint64_t tails[RING_TRACKS];
};

static struct loop loop;

static void note_answer(struct round *round, struct track *track, CUresult result)
{
	if (fault_is_sticky(result)) {
		round->error = first_error(round->error, result);
		track->shared->answer = RING_FAULTED;
	} else {
		track->shared->answer = result == CUDA_ERROR_NOT_READY ? RING_BUSY : RING_NO_NEWS;
	}
}

static void ask_markers(struct round *round, struct track *track, unsigned slot)
{
	struct ring_track *shared = track->shared;
	uint64_t queued = track->queued;
	CUresult result = markers_ask(track, queued);

	if (!result && shared->done < shared->head)
		round->tails[slot] = queued + 1;
	else
		note_answer(round, track, result);
	if (result == CUDA_ERROR_NOT_READY) {
		round->busy[round->busy_count++] = shared->stream;
		round->tied = shared->order == RING_NON_BLOCKING ? round->tied : track->context;
	}
}

static bool is_known_busy(const struct round *round, const struct track *track)
{
	for (unsigned i = 0; i < round->busy_count; i++)
		if (round->busy[i] == track->shared->stream)
			return true;
	return lane_is_legacy(track->stream) && track->context == round->tied;
}

/* An entry whose call has not returned may be running too, under CUDA_LAUNCH_BLOCKING say. */
static CUresult ask_stream(struct round *round, struct track *track)
{
	if (is_known_busy(round, track))
		return CUDA_ERROR_NOT_READY;
	if (captures_open)
		return CUDA_ERROR_NOT_PERMITTED;

	struct driver_scope scope = driver_enter(track->context);

	/* It stays so if the query blocks. */
	track->shared->answer = RING_BUSY;

	CUresult result = driver.cuStreamQuery(track->stream);

	driver_leave(scope);
	return result;
}

static void ask_tail(struct round *round, struct track *track, unsigned slot)
{
	if (round->tails[slot]) {
		CUresult result = track->can_ask ? ask_stream(round, track) : CUDA_SUCCESS;

		/* A tail that cannot be asked about holds no work, or is about to get a marker. */
		if (!result && (track->can_ask || !track->key || !track_has_owner(track)))
			track_set_done(track, round->tails[slot] - 1);
		note_answer(round, track, result);
	}
	if (track->is_traced)
		timing_read(track);
}

static void visit(struct round *round, void (*ask)(struct round *, struct track *, unsigned))
{
	for (unsigned slot = 0; slot < track_count; slot++) {
		struct track *track = tracks[slot];

		pthread_mutex_lock(&track->lock);
		if (track->context && track->shared->answer != RING_FAULTED)
			ask(round, track, slot);
		pthread_mutex_unlock(&track->lock);
	}
}

CUresult prober_look(void)
{
	struct round round = {};
	struct driver_scope scope = driver_enter(nullptr);

	visit(&round, ask_markers);
	visit(&round, ask_tail);
	driver_leave(scope);
	return round.error;
}

void prober_ask_all(const char *where)
{
	fault_check(prober_look(), where);
}

static void ask_round(bool is_last)
{
	prober_ask_all(is_last ? "the check at exit" : "the periodic check");
}

bool prober_start(uint64_t period_ns)
{
	return loop_start(&loop, "cushion-probe", ask_round, period_ns);
}

void prober_stop(void)
{
	loop_stop(&loop);
}
