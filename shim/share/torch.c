#include "shim/share/torch.h"

#include "shim/caller.h"
#include "shim/hooks/lookup.h"
#include "shim/rebind/object.h"
#include "shim/share/buffers.h"

#include <dlfcn.h>
#include <string.h>

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define ALLOCATOR_LIBRARY "libc10_cuda"
#define DEVICE_TYPE_CUDA 1

struct c10_device {
	int8_t type;
	int8_t index;
};

/* `size` is negative for a block that is freed. */
typedef void report_function(void *block, int64_t size, size_t allocated, size_t reserved,
                             struct c10_device device);

EXPORT report_function torch_report __asm__(REPORT_SYMBOL);

static atomic_bool is_listening;
static _Atomic(report_function *) real_report;

void torch_listen(bool listens)
{
	is_listening = listens;
}

bool torch_is_calling(void)
{
	return !strncmp(caller_find().library, ALLOCATOR_LIBRARY, strlen(ALLOCATOR_LIBRARY));
}

static void note_block(CUdeviceptr start, int64_t size)
{
	struct arena *arena = arena_lock_at(start);

	if (!arena)
		return;
	if (arena->shape.is_divided && size > 0)
		buffers_add(arena, start, size);
	else if (arena->shape.is_divided)
		buffers_remove(arena, start, 1);
	arena_unlock(arena);
}

/* Python loads PyTorch's libraries into a scope of their own. The handle keeps them loaded. */
SLOW_PATH static report_function *find_real(const void *caller)
{
	void *found = lookup_real(RTLD_NEXT, REPORT_SYMBOL);
	void *library = found ? nullptr : object_open(object_at(caller));

	if (library)
		found = lookup_real(library, REPORT_SYMBOL);
	dlerror();
	if (found != (void *)torch_report)
		real_report = (report_function *)found;
	return real_report;
}

void torch_report(void *block, int64_t size, size_t allocated, size_t reserved,
                  struct c10_device device)
{
	report_function *real = real_report ?: find_real(__builtin_return_address(0));

	if (unlikely(load_relaxed(&is_listening)) && device.type == DEVICE_TYPE_CUDA)
		note_block((CUdeviceptr)block, size);
	if (real)
		real(block, size, allocated, reserved, device);
}
