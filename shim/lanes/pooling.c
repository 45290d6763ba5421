#include "shim/lanes/pooling.h"

#include "shim/log/log.h"

#include <link.h>
#include <string.h>

atomic_bool pooling_seen;

static int count_loads(struct dl_phdr_info *object, size_t, void *count)
{
	*(unsigned long long *)count = object->dlpi_adds;
	return true;
}

static int find_allocator(struct dl_phdr_info *object, size_t, void *found)
{
	if (strstr(object->dlpi_name, "libc10_cuda.so"))
		*(const char **)found = "PyTorch";
	else if (strstr(object->dlpi_name, "/cupy/cuda/memory."))
		*(const char **)found = "CuPy";
	return *(const char **)found != nullptr;
}

void pooling_look(void)
{
	static atomic_ullong loads_searched;
	unsigned long long loads = 0;
	const char *framework = nullptr;

	if (pooling_seen || !dl_iterate_phdr(count_loads, &loads) || loads == loads_searched)
		return;
	if (dl_iterate_phdr(find_allocator, &framework) && !atomic_exchange(&pooling_seen, true))
		log_event("one_default_stream", LOG_FIELDS(LOG_TEXT("framework", framework)));
	loads_searched = loads;
}
