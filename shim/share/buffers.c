#include "shim/share/buffers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SETBACKS_MAX 10

/* The index of the first buffer that ends after `address`. */
static unsigned first_after(const struct arena *arena, CUdeviceptr address)
{
	unsigned low = 0;

	for (unsigned high = arena->buffer_count; low < high;) {
		unsigned middle = (low + high) / 2;

		if (arena->buffers[middle].start + arena->buffers[middle].size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Leaves `room` entries in place of those that overlap the range, and returns the first. */
static struct buffer *splice(struct arena *arena, CUdeviceptr start, size_t size, unsigned room)
{
	unsigned first = first_after(arena, start);
	unsigned end = first;

	while (end < arena->buffer_count && arena->buffers[end].start < start + size)
		end++;
	memmove(&arena->buffers[first + room], &arena->buffers[end],
	        (arena->buffer_count - end) * sizeof(*arena->buffers));
	arena->buffer_count += first + room - end;
	return &arena->buffers[first];
}

static bool make_room(struct arena *arena)
{
	if (arena->buffer_count < arena->buffer_capacity)
		return true;

	unsigned capacity = 2 * arena->buffer_capacity ?: 4;
	struct buffer *buffers = reallocarray(arena->buffers, capacity, sizeof(*buffers));

	if (buffers) {
		arena->buffers = buffers;
		arena->buffer_capacity = capacity;
	}
	return buffers;
}

void buffers_add(struct arena *arena, CUdeviceptr start, size_t size)
{
	bool fits = make_room(arena);

	if (fits)
		*splice(arena, start, size, 1) = (struct buffer){
			start, size, ++arena->serial, load_relaxed(&arena_clock), BUFFER_EMPTY};
	buffers_touch(arena, start, size, !fits);
}

void buffers_remove(struct arena *arena, CUdeviceptr start, size_t size)
{
	if (arena->buffer_count)
		splice(arena, start, size, 0);
}

struct buffer *buffers_find(struct arena *arena, CUdeviceptr address)
{
	unsigned index = first_after(arena, address);

	return index < arena->buffer_count && arena->buffers[index].start <= address
	               ? &arena->buffers[index]
	               : nullptr;
}

bool buffers_fill_with_weights(const struct page *page)
{
	const struct arena *arena = page->arena;
	CUdeviceptr start = page_address(page);
	unsigned first = first_after(arena, start);
	unsigned i = first;

	for (; i < arena->buffer_count && arena->buffers[i].start < start + PAGE_BYTES; i++)
		if (arena->buffers[i].origin != BUFFER_LOADED)
			return false;
	return i > first;
}

/* Sets *end, and returns the first, of the indices of the pages that the range covers. */
static size_t pages_of(const struct arena *arena, CUdeviceptr start, size_t size, size_t *end)
{
	size_t offset = start - arena->shape.start;

	*end = MIN(pages_in(offset + MIN(size, arena->shape.size)), arena->page_count);
	return offset / PAGE_BYTES;
}

static void touch(struct page *page, bool pins)
{
	page->touched = load_relaxed(&arena_clock);
	page->is_pinned |= pins;
	if (likely(page->state <= PAGE_PRIVATE))
		return;
	if (page->state != PAGE_DOOMED && page->setbacks < SETBACKS_MAX)
		page->setbacks++;
	page->state = page->state < PAGE_SHARED ? PAGE_PRIVATE : PAGE_DOOMED;
	if (page->state == PAGE_DOOMED)
		arenas_have_doomed = true;
}

void buffers_touch(struct arena *arena, CUdeviceptr start, size_t size, bool pins)
{
	size_t end;

	for (size_t i = pages_of(arena, start, size, &end); i < end; i++)
		touch(&arena->pages[i], pins);
}

void buffers_touch_at(struct arena *arena, CUdeviceptr address, bool pins)
{
	unsigned index = first_after(arena, address);
	const struct buffer *next = index < arena->buffer_count ? &arena->buffers[index] : nullptr;

	if (next && next->start <= address)
		buffers_touch(arena, next->start, next->size, pins);
	else
		buffers_touch(arena, address, next ? next->start - address : SIZE_MAX, pins);
}

bool buffers_is_shared(struct arena *arena, const struct buffer *buffer)
{
	size_t end;

	for (size_t i = pages_of(arena, buffer->start, buffer->size, &end); i < end; i++)
		if (arena->pages[i].state == PAGE_SHARED)
			return true;
	return false;
}
