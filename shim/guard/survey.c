#include "shim/guard/survey.h"

#include "shim/device.h"
#include "shim/guard/pages.h"

/* With the context of `device` current. Pools and mappings have their own access rights. */
static bool is_reachable(CUdeviceptr address, const struct device *device)
{
	CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal};
	CUmemAccess_flags pool_access = 0;
	unsigned long long map_access = 0;
	CUmemoryPool pool = nullptr;
	CUdeviceptr seen;

	if (!driver.cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address) &&
	    pool)
		return driver.cuMemPoolGetAccess(&pool_access, pool, &location) || pool_access;
	if (!driver.cuMemGetAccess(&map_access, &location, address) && map_access)
		return true;
	return !driver.cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
}

static void add_foreign(struct survey *survey, const struct pointer *pointer, bool reachable)
{
	survey->has_several_others |= survey->other && survey->other->device != pointer->device;
	if (!survey->other || (!reachable && !survey->unreachable))
		survey->other = pointer_context(pointer);
	survey->foreign++;
	survey->unreachable += !reachable;
}

struct survey survey_words(const struct words *words, const struct context *used)
{
	struct driver_scope scope = driver_enter(used->real);
	struct survey survey = {};

	for (unsigned i = 0; i < words->count; i++) {
		CUdeviceptr address = words_at(words, i);
		struct pointer pointer =
			address >> PAGE_SHIFT_GPU ? pointer_describe(address) : (struct pointer){};

		if (!pointer.is_known) {
			survey.local += pages_gpu_of(address) == used->device->ordinal;
		} else if (!pointer.device) {
			survey.shared++;
		} else if (pointer.device == used->device) {
			survey.local++;
		} else {
			bool reachable = is_reachable(address, used->device);

			add_foreign(&survey, &pointer, reachable);
			survey.has_whole_unreachable |= !reachable && words_is_whole(words, i);
		}
	}
	driver_leave(scope);
	return survey;
}
