/*
 * The real lookup runs first, and a hook replaces its answer only if that is the address of the
 * function that the hook stands for. The driver thus settles every question of version and form.
 */
#include "shim/hooks/lookup.h"

#include "shim/cap/nvml.h"
#include "shim/hooks/hooks.h"
#include "shim/log/log.h"
#include "shim/rebind/rebind.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

/* Other libraries, sanitizers among them, call dlsym before anything has been initialised. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *library, const char *name);

static _Atomic(const struct driver_entry *) first_unknown;

EARLY static dlsym_function *glibc_dlsym(void)
{
	static dlsym_function *function;
	dlsym_function *found = __atomic_load_n(&function, __ATOMIC_RELAXED);

	if (!found) {
		found = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
		__atomic_store_n(&function, found, __ATOMIC_RELAXED);
	}
	return found;
}

void *lookup_real(void *library, const char *name)
{
	return glibc_dlsym()(library, name);
}

static int compare_entry(const void *name, const void *entry)
{
	return strcmp(name, ((const struct driver_entry *)entry)->name);
}

static bool answer_for_driver(const struct driver_entry *entry, void *library, void **result)
{
	void *address =
		entry->hook && library != RTLD_NEXT ? lookup_real(library, entry->name) : nullptr;

	if (!address)
		return false;

	void *real = driver_load() ? driver_address(entry) : (void *)driver_missing;

	*result = entry->hook;
	/* Our own export must not make a function appear that the driver lacks. */
	if (address == entry->hook && real == (void *)driver_missing) {
		*result = lookup_real(RTLD_NEXT, entry->name);
		return true;
	}
	return address == real;
}

static __attribute__((noinline)) bool answer(void *library, const char *name, const void *caller,
                                             void **result)
{
	const struct driver_entry *entry =
		bsearch(name, driver_entries, DRIVER_ENTRY_COUNT, sizeof(*entry), compare_entry);

	return entry ? answer_for_driver(entry, library, result)
	             : rebind_lookup(library, name, caller, result);
}

EARLY void *lookup_dlsym(void *library, const char *name, const void *caller, void **result)
{
	if (name && name[0] == 'c' && name[1] == 'u' && answer(library, name, caller, result))
		return nullptr;
	if (name && name[0] == 'n' && name[1] == 'v' && nvml_lookup(library, name, result))
		return nullptr;
	return glibc_dlsym();
}

static void report_unknown(const struct driver_entry *entry)
{
	char name[sizeof(entry->name)] = "";

	memcpy(name, entry->name, entry->stem);
	if (policy_limits_sms(&process_policy) || policy_limits_memory(&process_policy))
		log_stop(
			"the driver has a form of %s that Cushion does not know, so the limits cannot be applied; build Cushion with that driver's CUDA headers",
			name);
	if (log_first("unknown_entry_point", entry - driver_entries))
		log_finding(
			"unknown_entry_point", entry - driver_entries,
			LOG_FIELDS(LOG_TEXT("call", name)),
			"the driver has a form of %s that Cushion does not know; calls to it are not intercepted",
			name);
}

void lookup_report_unknown(void)
{
	if (first_unknown)
		report_unknown(first_unknown);
}

/* The table is sorted, so the forms of a function lie among the names that start with its own. */
static const struct driver_entry *first_entry_from(const char *name)
{
	size_t low = 0;

	for (size_t high = DRIVER_ENTRY_COUNT; low < high;) {
		size_t middle = (low + high) / 2;

		if (strcmp(driver_entries[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return &driver_entries[low];
}

static CUresult substitute(CUresult result, const char *name, void **address)
{
	const struct driver_entry *hooked = nullptr;

	if (result || !*address)
		return result;

	size_t length = strlen(name);

	for (const struct driver_entry *entry = first_entry_from(name);
	     entry < driver_entries + DRIVER_ENTRY_COUNT && !strncmp(entry->name, name, length);
	     entry++) {
		if (entry->stem != length)
			continue;
		if (driver_address(entry) == *address || entry->hook == *address) {
			*address = entry->hook ?: *address;
			return result;
		}
		hooked = entry->hook ? entry : hooked;
	}
	if (hooked) {
		first_unknown = hooked;
		if (process_is_on())
			report_unknown(hooked);
	}
	return result;
}

CUresult hook_cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
	return substitute(driver.cuGetProcAddress(name, address, version, flags), name, address);
}

CUresult hook_cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult *status)
{
	return substitute(driver.cuGetProcAddress_v2(name, address, version, flags, status), name,
	                  address);
}
