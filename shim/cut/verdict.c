#include "shim/cut/verdict.h"

#include "shim/device.h"
#include "shim/driver.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PROBES_MAX 32

/* By device. */
static struct table all_verdicts;
static pthread_mutex_t adding_lock = PTHREAD_MUTEX_INITIALIZER;

static int capability_of(const struct device *device)
{
	int major = 0;
	int minor = 0;

	driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
	                            device->ordinal);
	driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
	                            device->ordinal);
	return 10 * major + minor;
}

/* They have pages of their own, as pinning goes by the page. */
static struct verdicts *make_verdicts(struct device *device)
{
	struct verdicts *verdicts = mmap(nullptr, sizeof(*verdicts), PROT_READ | PROT_WRITE,
	                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (verdicts == MAP_FAILED)
		return nullptr;
	verdicts->capability = capability_of(device);
	if (table_put(&all_verdicts, device, verdicts))
		return verdicts;
	munmap(verdicts, sizeof(*verdicts));
	return nullptr;
}

struct verdicts *verdicts_of(struct device *device)
{
	struct verdicts *verdicts = table_find(&all_verdicts, device);

	if (unlikely(!verdicts)) {
		pthread_mutex_lock(&adding_lock);
		verdicts = table_find(&all_verdicts, device) ?: make_verdicts(device);
		pthread_mutex_unlock(&adding_lock);
	}
	return verdicts;
}

[[gnu::nonnull]] struct verdict *verdict_of(struct verdicts *verdicts, const struct form *form)
{
	unsigned long long key = XXH64(form, sizeof(*form), 0) ?: 1;

	for (unsigned i = 0; i < PROBES_MAX; i++) {
		struct verdict *verdict = &verdicts->entries[(key + i) % VERDICTS_MAX];
		unsigned long long held = verdict->key;

		if ((!held && atomic_compare_exchange_strong(&verdict->key, &held, key)) ||
		    held == key)
			return verdict;
	}
	return nullptr;
}

bool verdicts_pin(struct verdicts *verdicts, struct device *device)
{
	struct driver_scope scope = driver_enter(device->primary.real);
	CUresult result = driver.cuMemHostRegister_v2(verdicts, sizeof(*verdicts),
	                                              CU_MEMHOSTREGISTER_PORTABLE);

	driver_leave(scope);
	return !result || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}
