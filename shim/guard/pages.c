#include "shim/guard/pages.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/guard/guard.h"
#include "shim/pointer.h"
#include "shim/process.h"

#include <sys/mman.h>

atomic_uchar *pages;

void pages_start(void)
{
	bool is_strict = process_policy.guard == POLICY_GUARD_STRICT;

	if (process_policy.guard == POLICY_GUARD_OFF || !driver_has(cuFuncGetParamInfo) ||
	    (device_count < 2 && !is_strict))
		return;

	void *map = mmap(nullptr, PAGE_COUNT, PROT_READ | PROT_WRITE,
	                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (map == MAP_FAILED)
		return;
	madvise(map, PAGE_COUNT, MADV_NOHUGEPAGE);
	pages = map;
	guard_scanning = is_strict;
}

void pages_note_gpu(int ordinal)
{
	static atomic_int first = -1;
	int seen = -1;

	if (pages && !guard_scanning && !atomic_compare_exchange_strong(&first, &seen, ordinal) &&
	    seen != ordinal)
		guard_scanning = true;
}

CUresult pages_add(CUresult result, const CUdeviceptr *address, size_t size)
{
	if (result || !pages || !*address)
		return result;

	struct pointer pointer = pointer_describe(*address);
	/* Memory that a capture allocates is unknown to the driver until the graph runs. */
	struct context *context = pointer.is_known ? nullptr : context_current();
	struct device *device = context ? context->device : pointer.device;

	if (!size)
		driver.cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, *address);
	if (device)
		pages_note_gpu(device->ordinal);

	uint64_t last = (*address + (size ?: 1) - 1) >> PAGE_SHIFT_GPU;

	for (uint64_t page = *address >> PAGE_SHIFT_GPU; page <= last && page < PAGE_COUNT; page++)
		store_relaxed(&pages[page], device ? device->ordinal + 1 : 0);
	return result;
}
