#include "shim/rebind/library.h"

#include "shim/hooks/lookup.h"
#include "shim/rebind/frame.h"
#include "shim/rebind/object.h"
#include "shim/rebind/rebind.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

static _Atomic(struct library *) libraries;
_Atomic(struct library *) library_banks[FAMILY_COUNT][STUB_BANKS];

static const char *stub_address(unsigned bank, enum function_id id)
{
	return rebind_stubs + ((size_t)bank * FUNCTION_COUNT + id) * STUB_SIZE;
}

/* Searches a file and what it depends on. A program linked with Cushion would find our stub. */
static void *find_from(struct object object, enum function_id id)
{
	void *scope = object_open(object);

	if (!scope)
		return nullptr;

	void *address = lookup_real(scope, function_names[id]);

	dlclose(scope);
	return address == stub_address(0, id) ? nullptr : address;
}

static void *find_global(enum function_id id)
{
	return lookup_real(RTLD_NEXT, function_names[id]);
}

struct nth_file {
	unsigned remaining;
	struct object object;
};

static int count_files(struct dl_phdr_info *file, size_t, void *argument)
{
	struct nth_file *nth = argument;

	nth->object.path = file->dlpi_name;
	return !nth->remaining--;
}

/*
 * For a caller that a tail call has hidden, or that relies on the libraries of whoever loaded it.
 * Each file takes a walk of its own, as dlopen inside one would invert the loader's two locks.
 */
static void *find_anywhere(enum function_id id)
{
	void *address = nullptr;

	for (unsigned i = 0; !address; i++) {
		struct nth_file nth = {.remaining = i};

		if (!dl_iterate_phdr(count_files, &nth))
			break;
		address = find_from(nth.object, id);
	}
	return address;
}

/* A racing thread may add the same library again, which only costs its memory. */
static struct library *library_at(const void *address, bool linked)
{
	void *object = address ? object_open(object_at(address)) : nullptr;
	struct library *library;

	if (!object)
		return nullptr;
	for (library = libraries; library; library = library->next) {
		if (library->object == object && library->linked == linked) {
			dlclose(object);
			return library;
		}
	}
	library = calloc(1, sizeof(*library));
	if (!library)
		return nullptr;
	library->object = object;
	library->linked = linked;
	while (!atomic_compare_exchange_weak(&libraries, &library->next, library))
		;
	return library;
}

/*
 * The loader looks in the global scope first, but NVIDIA's symbols are versioned, so it passes
 * over another release there. What it would stop at is an interposer, such as a tracer.
 */
static void *find_in(const struct library *library, enum function_id id)
{
	void *global = library->linked ? find_global(id) : nullptr;

	if (global && !object_at(global).is_vendor)
		return global;
	return lookup_real(library->object, function_names[id]) ?: global;
}

void *library_function(struct library *library, enum function_id id)
{
	void *address = load_relaxed(&library->addresses[id]);

	if (unlikely(!address)) {
		address = find_in(library, id);
		dlerror();
		store_relaxed(&library->addresses[id], address);
	}
	return address;
}

static void *find_for_linked(const void *caller, enum function_id id)
{
	return find_from(object_at(caller), id) ?: find_global(id) ?: find_anywhere(id);
}

struct library *library_of_caller(const void *caller, enum function_id id)
{
	const struct object_memo *memo = object_recall(caller);
	struct library *library = memo->library;

	if (library && memo->family == functions[id].family && library_function(library, id))
		return library;
	library = library_at(find_for_linked(caller, id), true);
	dlerror();

	struct object_memo *fresh = object_recall(caller);

	fresh->family = functions[id].family;
	fresh->library = library;
	return library;
}

/* When the banks are used up, the caller gets the real function and no repairs. */
static void *stub_for(void *address, enum function_id id)
{
	struct library *library = library_at(address, false);

	for (unsigned bank = 1; library && bank < STUB_BANKS; bank++) {
		struct library *held = nullptr;

		if (atomic_compare_exchange_strong(&library_banks[functions[id].family][bank],
		                                   &held, library) ||
		    held == library)
			return (void *)stub_address(bank, id);
	}
	return address;
}

static void *find_without_us(void *library, enum function_id id, struct object caller)
{
	void *address = lookup_real(library, function_names[id]);

	if (address != stub_address(0, id))
		return address;
	address = find_global(id);
	return address || library != RTLD_DEFAULT ? address : find_from(caller, id);
}

bool rebind_lookup(void *library, const char *name, const void *caller, void **result)
{
	enum function_id id;

	if (library == RTLD_NEXT || !function_find(name, &id))
		return false;

	struct object from = object_at(caller);
	void *address = find_without_us(library, id, from);

	/* The libraries' lookups in each other are not the program's calls. */
	*result = address && !from.is_vendor ? stub_for(address, id) : address;
	if (address)
		dlerror();
	else if (lookup_real(library, name))
		find_global(id); /* That found our own export; this fails, and sets dlerror. */
	return true;
}
