#include "shim/contexts/owned.h"

#include <stdlib.h>
#include <utlist.h>

struct owned {
	struct context *context;
	enum owned_kind kind;
	uintptr_t handle;
	struct owned *prev;
	struct owned *next;
};

static struct table objects[OWNED_KINDS];
/* Guards each context's list. */
static pthread_mutex_t owned_lock = PTHREAD_MUTEX_INITIALIZER;

/* An object that cannot be listed lives until the primary context ends. */
void owned_add_to(struct context *context, enum owned_kind kind, uintptr_t handle)
{
	struct owned *object = context && handle ? malloc(sizeof(*object)) : nullptr;

	if (!object)
		return;
	*object = (struct owned){.context = context, .kind = kind, .handle = handle};
	owned_remove(kind, handle);
	pthread_mutex_lock(&owned_lock);
	if (table_put(&objects[kind], (void *)handle, object))
		DL_APPEND(context->owned, object);
	else
		free(object);
	pthread_mutex_unlock(&owned_lock);
}

void owned_remove(enum owned_kind kind, uintptr_t handle)
{
	if (!table_find(&objects[kind], (void *)handle))
		return;
	pthread_mutex_lock(&owned_lock);

	struct owned *object = table_take(&objects[kind], (void *)handle);

	if (object)
		DL_DELETE(object->context->owned, object);
	pthread_mutex_unlock(&owned_lock);
	free(object);
}

struct context *owned_by(enum owned_kind kind, uintptr_t handle)
{
	struct owned *object = table_find(&objects[kind], (void *)handle);

	return object ? object->context : nullptr;
}

/* Through the hooks, so that everything else that tracks the object hears of it. */
static CUresult release(enum owned_kind kind, uintptr_t handle)
{
	switch (kind) {
	case OWNED_TEXTURE:
		return cuTexObjectDestroy(handle);
	case OWNED_SURFACE:
		return cuSurfObjectDestroy(handle);
	case OWNED_ARRAY:
		return cuArrayDestroy((CUarray)handle);
	case OWNED_MIPMAP:
		return cuMipmappedArrayDestroy((CUmipmappedArray)handle);
	case OWNED_EVENT:
		return cuEventDestroy_v2((CUevent)handle);
	case OWNED_MODULE:
		return cuModuleUnload((CUmodule)handle);
	case OWNED_MEMORY:
		return cuMemFree_v2(handle);
	case OWNED_IMPORT:
		return cuIpcCloseMemHandle(handle);
	case OWNED_HOST_MEMORY:
		return cuMemFreeHost((void *)handle);
	default:
		return cuMemHostUnregister((void *)handle);
	}
}

static void drop_all(struct context *context, bool releases)
{
	struct owned *object;
	struct owned *next;

	pthread_mutex_lock(&owned_lock);

	struct owned *all = context->owned;

	context->owned = nullptr;
	DL_FOREACH(all, object)
		table_take(&objects[object->kind], (void *)object->handle);
	pthread_mutex_unlock(&owned_lock);
	for (enum owned_kind kind = 0; releases && kind < OWNED_KINDS; kind++)
		DL_FOREACH(all, object)
			if (object->kind == kind)
				release(kind, object->handle);
	DL_FOREACH_SAFE(all, object, next)
		free(object);
}

void owned_release_all(struct context *context)
{
	drop_all(context, true);
}

void owned_forget_all(struct context *context)
{
	drop_all(context, false);
}
