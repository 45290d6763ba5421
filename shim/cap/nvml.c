#include "shim/cap/nvml.h"

#include "shim/cap/cap.h"
#include "shim/cap/ledger.h"
#include "shim/hooks/lookup.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REAL(name) ((typeof(name) *)find_real(#name))

/* The program may unload NVML, so nothing is cached. */
static void *find_real(const char *name)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	void *function = library ? lookup_real(library, name) : nullptr;

	if (library)
		dlclose(library);
	dlerror();
	return function;
}

/* Reads the ledger from outside. It starts nothing, and a bad policy only means no cap. */
static struct room room_as_visitor(const char *uuid, uint64_t gpu_bytes)
{
	struct policy *policy = malloc(sizeof(*policy));
	struct policy_error ignored;
	struct room room = {};
	struct family family;
	struct ledger ledger;

	if (policy && family_load_policy(policy) && family_find(policy, &family, &ignored)) {
		struct ledger_terms terms = {
			&family, gpu_bytes, ledger_own_limit(policy, policy->partition, gpu_bytes),
			policy_memory_is_by_partition(policy) ? policy->partition : -1};

		if (ledger_limit(&terms)) {
			ledger_visit(&ledger, policy, uuid);
			room = ledger_room(&ledger, &terms);
			ledger_close(&ledger);
		}
	}
	free(policy);
	return room;
}

/* CUDA's total, of which a share is taken, leaves out what the driver reserves. */
static uint64_t usable_bytes(void *gpu, uint64_t total)
{
	typeof(nvmlDeviceGetMemoryInfo_v2) *real = REAL(nvmlDeviceGetMemoryInfo_v2);
	struct nvml_memory_v2 memory = {.version = NVML_MEMORY_V2};

	return real && !real(gpu, &memory) ? memory.total - memory.reserved : total;
}

/* False if there is no cap, and `memory` is as it was. */
static bool show_cap(void *gpu, struct nvml_memory *memory)
{
	typeof(nvmlDeviceGetUUID) *get_uuid = REAL(nvmlDeviceGetUUID);
	char uuid[NVML_UUID_SIZE];

	if (!get_uuid || get_uuid(gpu, uuid, sizeof(uuid)))
		return false;

	struct device *device = cap_device_named(uuid);
	struct room room =
		device ? cap_room(device) : room_as_visitor(uuid, usable_bytes(gpu, memory->total));

	if (room.limit)
		*memory = (struct nvml_memory){room.limit, MIN(room.left, memory->free),
		                               room.limit - room.left};
	return room.limit;
}

EXPORT int nvmlDeviceGetMemoryInfo(void *gpu, struct nvml_memory *memory)
{
	typeof(nvmlDeviceGetMemoryInfo) *real = REAL(nvmlDeviceGetMemoryInfo);
	int result = real ? real(gpu, memory) : NVML_ERROR_UNINITIALIZED;

	if (!result)
		show_cap(gpu, memory);
	return result;
}

EXPORT int nvmlDeviceGetMemoryInfo_v2(void *gpu, struct nvml_memory_v2 *memory)
{
	typeof(nvmlDeviceGetMemoryInfo_v2) *real = REAL(nvmlDeviceGetMemoryInfo_v2);
	int result = real ? real(gpu, memory) : NVML_ERROR_UNINITIALIZED;

	if (result)
		return result;

	struct nvml_memory shown = {memory->total, memory->free, memory->used};

	if (show_cap(gpu, &shown))
		*memory = (struct nvml_memory_v2){memory->version, shown.total, 0, shown.free,
		                                  shown.used};
	return result;
}

static void *hook_named(const char *name)
{
	if (!strcmp(name, "nvmlDeviceGetMemoryInfo"))
		return nvmlDeviceGetMemoryInfo;
	return strcmp(name, "nvmlDeviceGetMemoryInfo_v2") ? nullptr : nvmlDeviceGetMemoryInfo_v2;
}

bool nvml_lookup(void *library, const char *name, void **result)
{
	void *hook = hook_named(name);
	void *address = hook && library != RTLD_NEXT ? lookup_real(library, name) : nullptr;

	if (!address)
		return false;

	void *real = find_real(name);

	/* Our own export must not make a function appear where NVML is not loaded. */
	*result = address == hook && !real ? lookup_real(RTLD_NEXT, name) : hook;
	return address == hook || address == real;
}
