#include "shim/partitions/green.h"

#include "shim/device.h"
#include "shim/driver.h"

#include <stdlib.h>
#include <string.h>

/* Each holds about 5 MiB of GPU memory. Those that graphs need are kept beyond this. */
#define SPARES_MAX 16

void green_init(struct green *green, struct device *device, const struct sm_set *set)
{
	green->device = device;
	green->set = *set;
	green->sms = sm_set_count(&device->plan.split, set);
}

static CUresult describe(const struct green *green, CUdevResourceDesc *description)
{
	struct device *device = green->device;
	const struct sm_split *split = &device->plan.split;
	unsigned unit_count = split->groups + !!split->spare;
	CUdevResource *units = malloc(unit_count * sizeof(*units));
	unsigned count = 0;

	if (!units)
		return CUDA_ERROR_OUT_OF_MEMORY;
	for (unsigned i = 0; i < unit_count; i++)
		if (sm_set_has(&green->set, i))
			units[count++] = device->gpu.units[i];

	CUresult result = driver.cuDevResourceGenerateDesc(description, units, count);

	free(units);
	return result;
}

static CUresult open_locked(struct green *green)
{
	CUdevResourceDesc description;
	CUcontext context = nullptr;

	if (green->handle)
		return CUDA_SUCCESS;

	struct driver_scope scope = driver_enter(nullptr);
	CUresult result = describe(green, &description)
	                          ?: driver.cuGreenCtxCreate(&green->handle, description,
	                                                     green->device->ordinal,
	                                                     CU_GREEN_CTX_DEFAULT_STREAM)
	                          ?: driver.cuCtxFromGreenCtx(&context, green->handle);

	driver_leave(scope);
	green->context = context;
	return result;
}

CUresult green_open(struct green *green)
{
	pthread_mutex_lock(&green->lock);

	CUresult result = open_locked(green);

	pthread_mutex_unlock(&green->lock);
	return result;
}

static bool has_set(const struct green *green, const struct sm_set *set)
{
	return !memcmp(&green->set, set, sizeof(*set));
}

static struct green *add_record(struct device *device, const struct sm_set *set, bool is_spare)
{
	struct green *green = calloc(1, sizeof(*green));

	if (green) {
		green_init(green, device, set);
		green->is_spare = is_spare;
		green->next = device->greens;
		device->greens = green;
	}
	return green;
}

CUresult green_for(struct device *device, const struct sm_set *set, struct green **found)
{
	struct green *green = device->greens;

	while (green && (green->is_spare || !has_set(green, set)))
		green = green->next;
	green = green ?: add_record(device, set, false);
	if (!green)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*found = green;
	return green_open(green);
}

static struct green *find_spare(const struct green *like, bool is_open)
{
	struct green *green = like->device->greens;

	while (green &&
	       !(green->is_spare && !!green->context == is_open && has_set(green, &like->set)))
		green = green->next;
	return green;
}

static void hand_over(struct green *from, struct green *to)
{
	pthread_mutex_lock(&from->lock);

	CUgreenCtx handle = from->handle;
	CUcontext context = atomic_exchange(&from->context, nullptr);
	bool has_graphs = atomic_exchange(&from->has_graphs, false);

	from->handle = nullptr;
	pthread_mutex_unlock(&from->lock);

	pthread_mutex_lock(&to->lock);
	to->handle = handle;
	to->context = context;
	to->has_graphs = has_graphs;
	pthread_mutex_unlock(&to->lock);
}

static unsigned count_spares(const struct device *device)
{
	unsigned count = 0;

	for (const struct green *green = device->greens; green; green = green->next)
		count += green->is_spare && green->context;
	return count;
}

void green_retire(struct green *green)
{
	struct green *spare = nullptr;

	if (green->has_graphs || count_spares(green->device) < SPARES_MAX)
		spare = find_spare(green, false) ?: add_record(green->device, &green->set, true);
	if (spare)
		hand_over(green, spare);
	else
		green_close(green);
}

void green_inherit(struct green *green)
{
	struct green *spare = find_spare(green, true);

	if (spare)
		hand_over(spare, green);
}

struct green *green_of(CUcontext handle)
{
	for (int i = 0; handle && i < device_count; i++)
		for (struct green *green = devices[i].greens; green; green = green->next)
			if (green->context == handle)
				return green;
	return nullptr;
}

void green_close(struct green *green)
{
	pthread_mutex_lock(&green->lock);
	if (green->handle)
		driver.cuGreenCtxDestroy(green->handle);
	green->handle = nullptr;
	green->context = nullptr;
	green->has_graphs = false;
	pthread_mutex_unlock(&green->lock);
}

CUresult green_create_stream(struct green *green, int priority, CUstream *stream)
{
	if (!green)
		return driver.cuStreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, priority);
	pthread_mutex_lock(&green->lock);

	CUresult result =
		open_locked(green)
			?: driver.cuGreenCtxStreamCreate(stream, green->handle,
	                                                 CU_STREAM_NON_BLOCKING, priority);

	pthread_mutex_unlock(&green->lock);
	return result;
}

CUresult green_enter(struct green *green)
{
	pthread_mutex_lock(&green->lock);

	CUresult result = open_locked(green) ?: driver.cuCtxPushCurrent_v2(green->context);

	if (result)
		pthread_mutex_unlock(&green->lock);
	return result;
}

CUresult green_leave(struct green *green, CUresult result)
{
	CUcontext popped;

	driver.cuCtxPopCurrent_v2(&popped);
	pthread_mutex_unlock(&green->lock);
	return result;
}
