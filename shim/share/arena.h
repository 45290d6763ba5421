/*
 * Device memory as sharing sees it. An arena is a range of addresses, made of 2 MiB pages. A buffer
 * is what one pointer can reach: a whole allocation, or one block of PyTorch's allocator.
 *
 * Records are never freed, only reused, so any word of a launch can be looked up at any time.
 *
 * Threads: an arena's lock guards its extent, its buffers and the state of its pages. The share
 *          lock (pause.h) comes first, and guards the list and what lies behind each page.
 */
#pragma once

#include "shim/share/desk.h"

#define PAGE_BYTES ((size_t)2 << 20)

enum page_state {
	/* Nothing of ours is mapped there. */
	PAGE_ABSENT,
	PAGE_PRIVATE,
	/* One word repeated. That is more often an unused buffer than weights, so it stays private.
	 */
	PAGE_BLANK,
	/* Private, unwritten since it was hashed, and on offer. */
	PAGE_HASHED,
	/* Read-only. Nobody can tell who else has it, so its memory is never written again. */
	PAGE_SHARED,
	/* Shared, but it must be copied before more work is queued. */
	PAGE_DOOMED,
};

/* What lies behind a page. */
struct memory {
	CUmemGenericAllocationHandle handle;
	/* -1 unless it is shared. An imported handle cannot be exported again. */
	int descriptor;
};

struct page {
	struct arena *arena;
	enum page_state state;
	/* Something may write it unseen: a graph, another process, a device. */
	bool is_pinned;
	/* How often it has proved to be in use after it was hashed. */
	unsigned char setbacks;
	/* The time of the last write or allocation, by arena_clock. */
	unsigned touched;

	struct memory memory;
	/* One bit for each GPU that may use it. */
	uint64_t gpus;

	/* Every other worker has been asked for an older copy. */
	bool has_asked;
	uint64_t hash;
	/* When this copy was hashed. Workers settle on the oldest. */
	uint64_t born;
};

/* Only pages on which every buffer is loaded are shared. */
enum buffer_origin {
	BUFFER_EMPTY,
	/* By a copy, or by a kernel that only fills or converts. */
	BUFFER_LOADED,
	/* By any other kernel, as outputs, caches and workspaces are. */
	BUFFER_COMPUTED,
};

struct buffer {
	CUdeviceptr start;
	size_t size;
	/* Tells it from a later one at the same address. */
	unsigned serial;
	/* When it was allocated, by arena_clock. */
	unsigned born;
	enum buffer_origin origin;
};

enum arena_kind {
	/* Stands in for one large cuMemAlloc. */
	ARENA_ALLOCATION,
	/* An expandable segment of PyTorch. */
	ARENA_SEGMENT,
	/* A page of the driver's, with its small allocations. They are watched, but not shared. */
	ARENA_SMALL,
	/* Another process's ARENA_ALLOCATION, opened through IPC. */
	ARENA_IMPORT,
};

struct arena {
	pthread_mutex_t lock;
	struct arena_shape {
		enum arena_kind kind;
		CUdeviceptr start;
		size_t size;
		/* Null for an import. */
		struct desk *desk;
		CUcontext context;
		/* A real allocation of one byte, which answers for it where the driver has rules.
		 */
		CUdeviceptr token;
		/* PyTorch's allocator divides it into buffers. */
		bool is_divided;
	} shape;
	/* It is about to be freed, so no more sums may be queued on it. */
	bool is_closing;
	unsigned serial;
	/* Sorted, and disjoint. */
	struct buffer *buffers;
	unsigned buffer_count;
	unsigned buffer_capacity;
	/* Null unless it is an allocation or a segment. Those from `page_count` on were never used.
	 */
	struct page *pages;
	size_t page_count;

	/* Its name in an IPC handle, once it has one, and how often an import has been opened. */
	uint64_t ipc_id;
	unsigned opens;
	struct arena *prev;
	struct arena *next;
};

extern struct arena *arenas;
/* By page number. */
extern struct table arenas_by_page;
/* No arena has ever been listed outside these addresses, which rules out most words at once. */
extern atomic_ullong arenas_start;
extern atomic_ullong arenas_end;
/* Advanced by the merge thread. */
extern atomic_uint arena_clock;
/* Some page may be doomed. */
extern atomic_bool arenas_have_doomed;

static inline uint64_t gpu_bit(int ordinal)
{
	return UINT64_C(1) << (ordinal & 63);
}

static inline size_t pages_in(size_t size)
{
	return size / PAGE_BYTES + !!(size % PAGE_BYTES);
}

static inline CUdeviceptr page_address(const struct page *page)
{
	return page->arena->shape.start + (page - page->arena->pages) * PAGE_BYTES;
}

/* Only a hint, unless the caller holds the share lock. */
static inline struct arena *arena_near(CUdeviceptr address)
{
	if (address < load_relaxed(&arenas_start) || address >= load_relaxed(&arenas_end))
		return nullptr;
	return table_find(&arenas_by_page, (void *)(address / PAGE_BYTES));
}

/* The arena that holds `address`, locked, or null. */
struct arena *arena_lock_at(CUdeviceptr address);

static inline void arena_unlock(struct arena *arena)
{
	pthread_mutex_unlock(&arena->lock);
}

/* False if no arena holds `address`. */
bool arena_shape_at(CUdeviceptr address, struct arena_shape *shape);

/* These need the share lock. A new arena can be found only where it has been listed. */
struct arena *arena_add(struct arena_shape shape);
bool arena_list(struct arena *arena, CUdeviceptr start, size_t size);

void arena_remove(struct arena *arena);
/* Null where there is none of ours. */
struct page *arena_page_at(CUdeviceptr address);

/*
 * With the share lock: gathers up to `limit` of the desk's pages that `wanted` accepts. That runs
 * under the page's arena's lock, and may change its state. With null `found`, they are only
 * counted.
 */
size_t arenas_gather(const struct desk *desk, bool (*wanted)(struct page *, void *), void *argument,
                     struct page **found, size_t limit);
