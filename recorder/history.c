#include "recorder/history.h"

#include "policy/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The cursors come before the names, so every entry that they cover has its name. */
static READS_UNLOCKED void copy_header(struct ring_header *copy, const struct ring_header *header)
{
	const volatile uint64_t *from = (const void *)header;

	for (size_t i = 0; i < sizeof(*copy) / sizeof(*from); i++) {
		uint64_t word = from[i];

		memcpy((char *)copy + i * sizeof(word), &word, sizeof(word));
	}
	atomic_thread_fence(memory_order_acquire);
	copy->trouble[sizeof(copy->trouble) - 1] = '\0';
}

/* The fence puts the copy before the reading of `head` that tells whether it was overwritten. */
static READS_UNLOCKED struct ring_entry copy_entry(const struct ring_entry *entry)
{
	struct ring_entry copy = *entry;

	atomic_thread_fence(memory_order_acquire);
	return copy;
}

static bool check_header(const void *ring, size_t size, struct policy_error *error)
{
	const struct ring_header *header = ring;

	if (size < sizeof(RING_SIGNATURE) ||
	    memcmp(ring, RING_SIGNATURE, sizeof(RING_SIGNATURE)) != 0)
		return policy_fail(error, "it is not one of Cushion's rings");
	if (size < sizeof(*header))
		return policy_fail(error, "it is cut short in its header");
	if (header->version != RING_VERSION)
		return policy_fail(error, "it has version %u, and this cushion reads version %u",
		                   header->version, RING_VERSION);
	if (header->capacity != RING_CAPACITY && header->capacity != RING_CAPACITY_TRACED)
		return policy_fail(error, "its header is damaged");
	return true;
}

/* Repairs the copy's cursors, and returns the index of the first entry to read. */
static uint64_t first_wanted(struct history *history, struct ring_track *track,
                             uint64_t finished_max)
{
	uint64_t held = MIN(track->head - MIN(track->first, track->head), history->header.capacity);
	uint64_t oldest = track->head - held;

	track->done = MIN(MAX(track->done, oldest), track->head);
	return track->done - MIN(track->done - oldest, finished_max);
}

static bool is_sound(const struct ring_entry *entry)
{
	return entry->kind && entry->kind < RING_KINDS && entry->name < RING_NAMES_SIZE &&
	       entry->call < RING_NAMES_SIZE;
}

/* Newest first. Only the thread that owns the track can tell which entry it is overwriting. */
static void read_track(struct history *history, const struct ring_header *ring, size_t size,
                       unsigned slot, uint64_t start)
{
	const struct ring_track *track = &history->header.tracks[slot];
	size_t capacity = history->header.capacity;
	size_t offset = ring_entries_offset(capacity, slot);
	size_t present = (size - MIN(offset, size)) / sizeof(struct ring_entry);
	bool is_tail = true;

	for (uint64_t index = track->head; index-- > start;) {
		struct item item = {.track = track, .index = index};

		if (index % capacity < present)
			item.entry = copy_entry(
				(const struct ring_entry *)((const char *)ring + offset) +
				index % capacity);
		item.is_finished = index < track->done;
		if (item.is_finished && ring->tracks[slot].head - index >= capacity)
			break;
		item.is_tail = is_tail &= !item.entry.is_marked;
		if (is_sound(&item.entry))
			history->items[history->item_count++] = item;
		else
			history->damaged++;
	}
	if (track->head > track->first && track->head - track->first > capacity)
		history->overwritten += track->head - track->first - capacity;
}

static int by_stream_and_time(const void *first, const void *second)
{
	const struct item *a = first;
	const struct item *b = second;

	return COMPARE(a->track->stream, b->track->stream)
	               ?: COMPARE(a->entry.time, b->entry.time) ?: COMPARE(a->index, b->index);
}

static void find_streams(struct history *history)
{
	struct stream *stream = nullptr;

	qsort(history->items, history->item_count, sizeof(*history->items), by_stream_and_time);
	for (size_t i = 0; i < history->item_count; i++) {
		struct item *item = &history->items[i];

		if (!stream || stream->track->stream != item->track->stream) {
			stream = &history->streams[history->stream_count++];
			*stream = (struct stream){.items = item, .track = item->track};
		}
		stream->end = item + 1;
	}
}

bool history_are_ordered(const struct stream *one, const struct stream *other)
{
	return one->track->gpu == other->track->gpu &&
	       MAX(one->track->order, other->track->order) == RING_DEFAULT &&
	       MIN(one->track->order, other->track->order) != RING_NON_BLOCKING;
}

static uint64_t last_finished(const struct stream *stream)
{
	for (const struct item *item = stream->end; item-- > stream->items;)
		if (item->index < item->track->done)
			return item->entry.time;
	return 0;
}

/*
 * A tail is seen to finish when its stream is idle, which other threads' work may prevent for
 * good. But it has finished if later work has, that had to wait for it.
 */
static void find_head(const struct history *history, struct stream *stream)
{
	uint64_t finished = 0;

	EACH_STREAM(other, history)
		if (other == stream || (history_are_ordered(stream, other) &&
		                        other->track->context == stream->track->context))
			finished = MAX(finished, last_finished(other));
	for (struct item *item = stream->end; item-- > stream->items;) {
		item->is_finished |= item->is_tail && item->entry.time < finished;
		if (item_is_pending(item))
			stream->head = item;
	}
}

static bool read_items(struct history *history, const void *ring, size_t size,
                       uint64_t finished_max)
{
	unsigned tracks = MIN(history->header.track_count, RING_TRACKS);
	uint64_t starts[RING_TRACKS];
	size_t count = 0;

	for (unsigned slot = 0; slot < tracks; slot++) {
		starts[slot] = first_wanted(history, &history->header.tracks[slot], finished_max);
		count += history->header.tracks[slot].head - starts[slot];
	}
	history->items =
		calloc(MIN(count, size / sizeof(struct ring_entry)) + 1, sizeof(struct item));
	if (!history->items)
		return false;
	for (unsigned slot = 0; slot < tracks; slot++)
		read_track(history, ring, size, slot, starts[slot]);
	return true;
}

struct history *history_read(const void *ring, size_t size, uint64_t finished_max,
                             struct policy_error *error)
{
	if (!check_header(ring, size, error))
		return nullptr;

	struct history *history = aligned_alloc(alignof(struct history), sizeof(*history));

	if (history) {
		memset(history, 0, sizeof(*history));
		copy_header(&history->header, ring);
	}
	if (!history || !read_items(history, ring, size, finished_max)) {
		history_free(history);
		policy_fail(error, "out of memory");
		return nullptr;
	}

	size_t used = ((const struct ring_header *)ring)->names_used;

	history->names = (const char *)ring + MIN(size, RING_BLOCK);
	history->names_size = MIN(MIN(used, RING_NAMES_SIZE), size - MIN(size, RING_BLOCK));
	find_streams(history);
	for (unsigned i = 0; i < history->stream_count; i++)
		find_head(history, &history->streams[i]);
	return history;
}

void history_free(struct history *history)
{
	if (history)
		free(history->items);
	free(history);
}

static bool holds(const struct history *history, uint32_t offset, uint64_t size)
{
	return offset && offset + size <= history->names_size;
}

static const char *string_at(const struct history *history, uint32_t offset)
{
	bool ends = holds(history, offset, 1) &&
	            memchr(history->names + offset, '\0', history->names_size - offset);

	return ends ? history->names + offset : "";
}

struct name history_name(const struct history *history, uint32_t name)
{
	struct ring_name stored = {};

	if (holds(history, name, sizeof(stored)))
		memcpy(&stored, history->names + name, sizeof(stored));
	if (!holds(history, stored.kernels, (uint64_t)stored.kernel_count * sizeof(uint32_t)))
		stored.kernel_count = 0;
	return (struct name){string_at(history, stored.text), string_at(history, stored.library),
	                     stored};
}

struct name history_graph_kernel(const struct history *history, const struct name *graph,
                                 unsigned index)
{
	uint32_t name;

	memcpy(&name, history->names + graph->stored.kernels + index * sizeof(name), sizeof(name));
	return history_name(history, name);
}

double history_seconds(const struct history *history, uint64_t ticks)
{
	const struct ring_header *header = &history->header;

	return (double)(int64_t)(ticks - header->started_ticks) /
	       (double)MAX(header->ticks_per_second, 1000000);
}
