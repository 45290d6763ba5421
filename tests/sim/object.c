/* The lifetime of handles, and the memory behind them. */
#include "tests/sim/core.h"

#include <malloc.h>
#include <stdlib.h>

struct object *objects[OBJECT_KINDS];

/* The chain keeps every block reachable, so that LeakSanitizer reports only others' leaks. */
static struct kept {
	struct kept *next;
	max_align_t data[];
} *kept;

static size_t kept_bytes;
static unsigned long long last_id;

void *keep(size_t size)
{
	struct kept *block = calloc(1, sizeof(*block) + size);

	if (!block)
		core_die("out of memory");
	kept_bytes += malloc_usable_size(block) + sizeof(size_t);
	block->next = kept;
	kept = block;
	return block->data;
}

size_t sim_heap_bytes(void)
{
	core_lock();
	size_t bytes = kept_bytes;

	core_unlock();
	return bytes;
}

void *keep_copy(const void *data, size_t size)
{
	return size ? memcpy(keep(size), data, size) : nullptr;
}

void *object_new(int kind, size_t size, CUcontext owner)
{
	struct object *object = keep(size);

	*object = (struct object){kind, ALIVE, ++last_id, owner, objects[kind]};
	return objects[kind] = object;
}

void *object_recycle(int kind, size_t size, CUcontext owner)
{
	for (struct object *old = objects[kind]; old; old = old->next) {
		if (old->state == DESTROYED) {
			memset(old + 1, 0, size - sizeof(*old));
			*old = (struct object){kind, ALIVE, ++last_id, owner, old->next};
			return old;
		}
	}
	return object_new(kind, size, owner);
}

void *object_live(struct object *first)
{
	while (first && first->state != ALIVE)
		first = first->next;
	return first;
}

CUresult object_check(const void *handle, int kind)
{
	const struct object *object = handle;

	REQUIRE(object && object->kind == kind, INVALID_HANDLE);
	if (object->state == DESTROYED)
		core_die("%p was destroyed earlier", handle);
	REQUIRE(object->state == ALIVE, CONTEXT_IS_DESTROYED);
	return CUDA_SUCCESS;
}

CUresult object_destroy(void *handle, int kind)
{
	TRY(object_check(handle, kind));
	((struct object *)handle)->state = DESTROYED;
	return CUDA_SUCCESS;
}

void objects_orphan(CUcontext owner)
{
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		LIVE_FOREACH(struct object *, object, kind)
			if (object->owner == owner)
				object->state = ORPHANED;
}

unsigned sim_live(enum sim_object kind)
{
	unsigned count = 0;

	core_lock();
	LIVE_FOREACH(struct object *, object, kind)
		count++;
	core_unlock();
	return count;
}
