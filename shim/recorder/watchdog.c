#include "shim/recorder/watchdog.h"

#include "shim/device.h"
#include "shim/gate/gate.h"
#include "shim/helper.h"
#include "shim/process.h"
#include "shim/recorder/file.h"
#include "shim/recorder/hang.h"
#include "shim/recorder/loop.h"

#include <sys/param.h>

/* A wait for other processes gets this many times CUSHION_HANG_AFTER. */
#define PATIENCE_FOR_OTHERS 10
/* A longer sleep than this many periods means that the process was stopped. */
#define PERIODS_MAX 4

/* A stream's oldest unfinished entry, kept under the slot of its track. */
struct watch {
	bool is_on;
	bool was_seen;
	uint64_t index;
	uint64_t stalled_ns;
	uint64_t held_ns;
	struct hang hang;
};

static struct watch watches[RING_TRACKS];
static uint64_t period;
static struct loop loop;

static void end_watch(unsigned slot)
{
	struct watch *watch = &watches[slot];

	if (watch->hang.key)
		hang_end(&watch->hang, ring->tracks[slot].answer == RING_FAULTED,
		         watch->stalled_ns);
	*watch = (struct watch){};
	ring->tracks[slot].stalled_ms = 0;
}

static bool is_busy(const struct stall *stall)
{
	for (unsigned i = 0; i < stall->suspect_count; i++)
		if (stall->suspects[i]->track->answer == RING_BUSY)
			return true;
	return false;
}

static uint64_t limit_for(const struct stall *stall)
{
	return policy_hang_after_ms(&process_policy) * 1000000ULL *
	       (stall->state == STALL_RUNNING ? 1 : PATIENCE_FOR_OTHERS);
}

static void watch_stream(const struct history *history, const struct stream *stream,
                         uint64_t elapsed)
{
	unsigned slot = history_slot(history, stream->head);
	struct watch *watch = &watches[slot];
	struct device *device = &devices[stream->track->gpu];
	uint64_t held = stream->head->entry.kind == RING_GRAPH ? gate_closed_ns(device)
	                                                       : gate_held_ns(device);
	struct stall stall = stall_examine(history, stream);

	if (!watch->is_on || watch->index != stream->head->index) {
		end_watch(slot);
		*watch = (struct watch){.is_on = true, .index = stream->head->index};
	} else if (!watch->hang.key && stall_root(history, stream) != stream) {
		watch->stalled_ns = 0;
	} else if (watch->hang.key || is_busy(&stall)) {
		watch->stalled_ns += elapsed - MIN(held - watch->held_ns, elapsed);
	}
	watch->was_seen = true;
	watch->held_ns = held;
	ring->tracks[slot].stalled_ms = watch->stalled_ns / 1000000;
	if (!watch->hang.key && limit_for(&stall) && watch->stalled_ns >= limit_for(&stall))
		watch->hang = hang_begin(history, stream, &stall, watch->stalled_ns);
}

static bool has_work(void)
{
	for (unsigned slot = 0; slot < ring->track_count; slot++)
		if (watches[slot].is_on || ring->tracks[slot].answer == RING_BUSY)
			return true;
	return false;
}

static void look(bool is_last)
{
	static uint64_t looked_at;
	uint64_t now = helper_now();
	uint64_t elapsed = is_last ? 0 : MIN(now - looked_at, PERIODS_MAX * period);
	struct history *history = has_work() ? file_read_unfinished() : nullptr;

	looked_at = now;
	file_refresh();
	if (!history)
		return;
	EACH_STREAM(stream, history)
		if (stream->head && stream->head->track->answer != RING_FAULTED)
			watch_stream(history, stream, elapsed);
	for (unsigned slot = 0; slot < history->header.track_count; slot++) {
		if (!watches[slot].was_seen)
			end_watch(slot);
		watches[slot].was_seen = false;
	}
	history_free(history);
}

bool watchdog_start(uint64_t period_ns)
{
	period = period_ns;
	return loop_start(&loop, "cushion-watch", look, period);
}

void watchdog_stop(void)
{
	loop_stop(&loop);
}
