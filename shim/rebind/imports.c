#include "shim/rebind/imports.h"

#include "shim/contexts/owned.h"
#include "shim/driver.h"
#include "shim/rebind/place.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* That of every allocation, so scratch is aligned as the address that it stands for. */
#define ALIGNMENT 256

struct range {
	CUdeviceptr start;
	size_t size;
};

struct scratch {
	struct range covered;
	CUdeviceptr memory;
	CUcontext context;
	struct scratch *next;
};

struct import {
	struct range range;
	CUcontext context;
	/* A handle may be opened several times. */
	unsigned holds;
	/* Oldest first, so that a place keeps the scratch that it was given. */
	struct scratch *scratches;
};

/* By the start of the range. */
static struct table imports;
static pthread_mutex_t imports_lock = PTHREAD_MUTEX_INITIALIZER;

static struct range range_of(CUdeviceptr address)
{
	CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
	                                    CU_POINTER_ATTRIBUTE_RANGE_SIZE};
	struct range range = {};

	driver.cuPointerGetAttributes(2, attributes, (void *[]){&range.start, &range.size},
	                              address);
	return range;
}

static struct import *import_at(CUdeviceptr address)
{
	return table_find(&imports, (void *)range_of(address).start);
}

bool imports_hold(const void *address)
{
	return address && rebind_watches(TRAIT_WORKSPACE) && import_at((CUdeviceptr)address);
}

static struct import *make_import(struct range range, CUcontext context)
{
	struct import *import = range.start ? malloc(sizeof(*import)) : nullptr;

	if (!import)
		return nullptr;
	*import = (struct import){.range = range, .context = context};
	if (table_put(&imports, (void *)range.start, import))
		return import;
	free(import);
	return nullptr;
}

CUresult imports_add(CUresult result, const CUdeviceptr *address, CUcontext context)
{
	if (result)
		return result;
	pthread_mutex_lock(&imports_lock);

	struct import *import = import_at(*address) ?: make_import(range_of(*address), context);

	if (import)
		import->holds++;
	pthread_mutex_unlock(&imports_lock);
	rebind_watched |= TRAIT_WORKSPACE;
	return result;
}

static void free_scratches(struct scratch *scratches)
{
	for (struct scratch *scratch = scratches, *next; scratch; scratch = next) {
		struct visit visit = place_visit(scratch->context);
		struct driver_scope scope = driver_enter(nullptr);

		cuMemFree_v2(scratch->memory);
		driver_leave(scope);
		place_leave(visit);
		next = scratch->next;
		free(scratch);
	}
}

void imports_remove(CUdeviceptr address)
{
	struct scratch *doomed = nullptr;

	if (!imports_hold((void *)address))
		return;
	pthread_mutex_lock(&imports_lock);

	struct import *import = import_at(address);

	if (import && !--import->holds) {
		doomed = import->scratches;
		free(table_take(&imports, (void *)import->range.start));
	}
	pthread_mutex_unlock(&imports_lock);
	free_scratches(doomed);
}

struct ending {
	CUcontext context;
	struct scratch *doomed;
};

static bool lose_context(void *value, void *argument)
{
	struct import *import = value;
	struct ending *ending = argument;
	bool is_gone = import->context == ending->context;

	for (struct scratch **link = &import->scratches, *scratch; (scratch = *link);) {
		if (is_gone || scratch->context == ending->context) {
			*link = scratch->next;
			LL_PREPEND(ending->doomed, scratch);
		} else {
			link = &scratch->next;
		}
	}
	if (is_gone)
		free(import);
	return is_gone;
}

void imports_forget_context(CUcontext real)
{
	struct ending ending = {.context = real};

	pthread_mutex_lock(&imports_lock);
	table_sweep(&imports, lose_context, &ending);
	pthread_mutex_unlock(&imports_lock);
	free_scratches(ending.doomed);
}

/*
 * A place that asks for more gets at least double, and one allocation covers the whole import
 * before the others add up to more. So scratch never takes over twice the import's size in a
 * context.
 */
static struct range range_to_cover(const struct import *import, struct range wanted,
                                   CUcontext context)
{
	struct range range = {.start = wanted.start / ALIGNMENT * ALIGNMENT};
	size_t room = import->range.start + import->range.size - range.start;
	size_t taken = 0;

	range.size = wanted.start + wanted.size - range.start;
	for (const struct scratch *other = import->scratches; other; other = other->next) {
		taken += other->context == context ? other->covered.size : 0;
		if (other->context == context && other->covered.start == range.start)
			range.size = MAX(range.size, MIN(2 * other->covered.size, room));
	}
	return taken + range.size > import->range.size ? import->range : range;
}

static struct scratch *add_scratch(struct import *import, struct range wanted, CUcontext context)
{
	struct scratch *scratch = malloc(sizeof(*scratch));

	if (!scratch)
		return nullptr;
	*scratch = (struct scratch){range_to_cover(import, wanted, context), .context = context};

	struct driver_scope scope = driver_enter(nullptr);
	CUresult result = cuMemAlloc_v2(&scratch->memory, scratch->covered.size);

	driver_leave(scope);
	if (result) {
		free(scratch);
		return nullptr;
	}
	/* It must outlive a merged context. */
	owned_remove(OWNED_MEMORY, scratch->memory);
	LL_APPEND(import->scratches, scratch);
	return scratch;
}

static bool covers(struct range range, struct range wanted)
{
	return wanted.start >= range.start && wanted.size <= range.size &&
	       wanted.start - range.start <= range.size - wanted.size;
}

void *imports_scratch(const void *address, size_t size)
{
	struct range wanted = {(CUdeviceptr)address, size};
	CUcontext context = place_current();

	pthread_mutex_lock(&imports_lock);

	struct import *import = import_at(wanted.start);
	struct scratch *scratch = import ? import->scratches : nullptr;

	/* A size beyond the import's end can only be an overstatement. */
	if (import)
		wanted.size = MIN(size, import->range.start + import->range.size - wanted.start);
	while (scratch && (scratch->context != context || !covers(scratch->covered, wanted)))
		scratch = scratch->next;
	if (import && !scratch)
		scratch = add_scratch(import, wanted, context);

	CUdeviceptr memory = scratch ? scratch->memory + wanted.start - scratch->covered.start : 0;

	pthread_mutex_unlock(&imports_lock);
	return (void *)memory;
}
