#include "shim/share/arena.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

struct arena *arenas;
struct table arenas_by_page;
atomic_ullong arenas_start = UINT64_MAX;
atomic_ullong arenas_end;
atomic_uint arena_clock;
atomic_bool arenas_have_doomed;

static struct arena *spares;

struct arena *arena_lock_at(CUdeviceptr address)
{
	struct arena *arena = arena_near(address);

	if (!arena)
		return nullptr;
	pthread_mutex_lock(&arena->lock);
	if (address - arena->shape.start < arena->shape.size)
		return arena;
	arena_unlock(arena);
	return nullptr;
}

bool arena_shape_at(CUdeviceptr address, struct arena_shape *shape)
{
	struct arena *arena = arena_lock_at(address);

	if (!arena)
		return false;
	*shape = arena->shape;
	arena_unlock(arena);
	return true;
}

struct arena *arena_add(struct arena_shape shape)
{
	bool is_paged = shape.kind == ARENA_ALLOCATION || shape.kind == ARENA_SEGMENT;
	struct page *pages = is_paged ? calloc(pages_in(shape.size), sizeof(*pages)) : nullptr;
	struct arena *arena = spares ?: calloc(1, sizeof(*arena));

	if (!arena || (is_paged && !pages)) {
		spares = arena;
		free(pages);
		return nullptr;
	}
	spares = arena->next;
	pthread_mutex_lock(&arena->lock);
	arena->shape = shape;
	arena->pages = pages;
	arena->is_closing = false;
	arena_unlock(arena);
	arena->ipc_id = arena->opens = 0;
	DL_APPEND(arenas, arena);
	return arena;
}

bool arena_list(struct arena *arena, CUdeviceptr start, size_t size)
{
	arenas_start = MIN(arenas_start, start);
	arenas_end = MAX(arenas_end, start + pages_in(size) * PAGE_BYTES);
	for (size_t i = 0; i < pages_in(size); i++)
		if (!table_put(&arenas_by_page, (void *)(start / PAGE_BYTES + i), arena))
			return false;
	return true;
}

void arena_remove(struct arena *arena)
{
	CUdeviceptr end = arena->shape.start + arena->shape.size;

	for (CUdeviceptr at = arena->shape.start; at < end; at += PAGE_BYTES)
		if (arena_near(at) == arena)
			table_take(&arenas_by_page, (void *)(at / PAGE_BYTES));
	pthread_mutex_lock(&arena->lock);
	free(arena->pages);
	arena->pages = nullptr;
	arena->shape.size = arena->page_count = arena->buffer_count = 0;
	arena_unlock(arena);
	DL_DELETE(arenas, arena);
	arena->next = spares;
	spares = arena;
}

struct page *arena_page_at(CUdeviceptr address)
{
	struct arena *arena = arena_near(address);
	struct page *page = arena && arena->pages
	                            ? &arena->pages[(address - arena->shape.start) / PAGE_BYTES]
	                            : nullptr;

	return page && page->memory.handle ? page : nullptr;
}

size_t arenas_gather(const struct desk *desk, bool (*wanted)(struct page *, void *), void *argument,
                     struct page **found, size_t limit)
{
	size_t count = 0;

	for (struct arena *arena = arenas; arena && count < limit; arena = arena->next) {
		if (arena->shape.desk != desk)
			continue;
		pthread_mutex_lock(&arena->lock);
		for (size_t i = 0; i < arena->page_count && count < limit; i++) {
			if (!wanted(&arena->pages[i], argument))
				continue;
			if (found)
				found[count] = &arena->pages[i];
			count++;
		}
		arena_unlock(arena);
	}
	return count;
}
