#include "recorder/stall.h"

/* Just past the first marker, which the driver says that the stream has not reached. */
static const struct item *window_end(const struct stream *stream)
{
	const struct item *item = stream->head;

	while (item + 1 < stream->end && !(item_is_pending(item) && item->entry.is_marked))
		item++;
	return item + 1;
}

static bool owes(const struct stream *stream, const struct item *wait)
{
	for (const struct item *item = stream->head;
	     item < stream->end && item->entry.time <= wait->entry.time; item++)
		if (item->entry.kind == RING_RECORD && item->entry.detail == wait->entry.detail)
			return true;
	return false;
}

static bool waits_for(const struct stream *stream, const struct stream *other)
{
	const struct item *end = window_end(stream);

	if (history_are_ordered(stream, other) &&
	    other->head->entry.time < stream->head->entry.time)
		return true;
	for (const struct item *item = stream->head; item < end; item++)
		if (item->entry.kind == RING_WAIT && owes(other, item))
			return true;
	return false;
}

const struct stream *stall_blocker(const struct history *history, const struct stream *stream)
{
	EACH_STREAM(other, history)
		if (other != stream && other->head && waits_for(stream, other))
			return other;
	return nullptr;
}

const struct stream *stall_root(const struct history *history, const struct stream *stream)
{
	const struct stream *root = stream;

	/* Unmarked waits can make streams seem to wait in a circle. The oldest work breaks it. */
	for (unsigned steps = 0; stream && steps < 2 * history->stream_count; steps++) {
		if (steps <= history->stream_count ||
		    stream->head->entry.time < root->head->entry.time)
			root = stream;
		stream = stall_blocker(history, stream);
	}
	return root;
}

static void add_window(struct stall *stall, const struct stream *stream)
{
	const struct item *end = window_end(stream);

	for (const struct item *item = stream->head; item < end; item++)
		if (item_is_pending(item) && stall->suspect_count < STALL_SUSPECTS_MAX)
			stall->suspects[stall->suspect_count++] = item;
}

static void judge(struct stall *stall, const struct history *history)
{
	bool only_waits = true;
	bool has_collective = false;

	stall->is_exact = true;
	for (unsigned i = 0; i < stall->suspect_count; i++) {
		const struct ring_entry *entry = &stall->suspects[i]->entry;

		stall->is_exact &=
			entry->name == stall->suspects[0]->entry.name && !entry->follows_gap;
		only_waits &= entry->kind == RING_WAIT;
		has_collective |= history_name(history, entry->name).stored.is_collective != 0;
	}
	stall->state = only_waits       ? STALL_WAITING
	               : has_collective ? STALL_COLLECTIVE
	                                : STALL_RUNNING;
}

struct stall stall_examine(const struct history *history, const struct stream *stream)
{
	struct stall stall = {.behind = window_end(stream)};

	add_window(&stall, stream);
	/* With no marker, all that is known is that the stream or one tied to it is busy. */
	EACH_STREAM(other, history)
		if (!stall.behind[-1].entry.is_marked && other != stream && other->head &&
		    history_are_ordered(stream, other))
			add_window(&stall, other);
	judge(&stall, history);
	return stall;
}
