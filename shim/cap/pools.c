#include "shim/cap/pools.h"

#include "shim/cap/cap.h"
#include "shim/driver.h"

#include <stdlib.h>
#include <sys/param.h>

struct pool {
	/* Null for the memory of a GPU's graphs. */
	CUmemoryPool handle;
	struct device *device;
	/* The program has destroyed it, and Cushion will once its last allocation is freed. */
	bool abandoned;
	/* What is counted, and how much of that was found to fit. */
	uint64_t held;
	uint64_t admitted;
};

atomic_bool pools_exist;
struct table pools_mapped_graphs;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table pools;

/* In any but the relaxed mode, a query of a pool spoils a capture. */
static struct driver_scope enter(void)
{
	pthread_mutex_lock(&lock);
	return driver_enter(nullptr);
}

static void leave(struct driver_scope scope)
{
	driver_leave(scope);
	pthread_mutex_unlock(&lock);
}

struct pool *pool_of(const void *key)
{
	return table_find(&pools, key);
}

struct device *pool_device(const struct pool *pool)
{
	return pool->device;
}

static struct pool *add(CUmemoryPool handle, struct device *device)
{
	const void *key = handle ?: (void *)device;
	struct pool *pool = pool_of(key);

	if (pool || !(pool = malloc(sizeof(*pool))))
		return pool;
	*pool = (struct pool){.handle = handle, .device = device};
	pools_exist = true;
	if (table_put(&pools, key, pool))
		return pool;
	free(pool);
	return nullptr;
}

struct pool *pool_add(CUmemoryPool handle, struct device *device)
{
	pthread_mutex_lock(&lock);

	struct pool *pool = add(handle, device);

	pthread_mutex_unlock(&lock);
	return pool;
}

struct pool *pool_current(struct device *device)
{
	struct driver_scope scope = enter();
	struct pool *pool = nullptr;
	CUmemoryPool handle;

	if (!driver.cuDeviceGetMemPool(&handle, device->ordinal) && add(nullptr, device))
		pool = add(handle, device);
	leave(scope);
	return pool;
}

/* If the driver does not answer, nothing has changed. */
static uint64_t reserved(const struct pool *pool)
{
	cuuint64_t bytes = pool->held;

	if (pool->handle)
		driver.cuMemPoolGetAttribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
		                             &bytes);
	else
		driver.cuDeviceGetGraphMemAttribute(pool->device->ordinal,
		                                    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
	return bytes;
}

static uint64_t in_use(const struct pool *pool)
{
	cuuint64_t bytes = 0;

	driver.cuMemPoolGetAttribute(pool->handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes);
	return bytes;
}

struct pool *pool_of_graphs(struct device *device)
{
	struct driver_scope scope = enter();
	bool is_used = reserved(&(struct pool){.device = device});

	leave(scope);
	if (is_used)
		pool_current(device);
	return pool_of(device);
}

static bool always(void *value, void *argument)
{
	(void)value, (void)argument;
	return true;
}

static void count(struct pool *pool, uint64_t held)
{
	if (!pool->device || held == pool->held)
		return;
	if (!pool->handle && held < pool->held)
		table_sweep(&pools_mapped_graphs, always, nullptr);
	cap_adjust(pool->device, held - pool->held);
	pool->held = held;
	pool->admitted = MIN(pool->admitted, held);
}

uint64_t pool_shortfall(struct pool *pool, uint64_t bytes)
{
	struct driver_scope scope = enter();
	uint64_t spare = pool->held - MIN(in_use(pool), pool->held);

	leave(scope);
	return bytes - MIN(bytes, spare);
}

/* Memory that fitted once may be used again, even if the cap has been lowered since. */
uint64_t pool_excess(struct pool *pool)
{
	struct driver_scope scope = enter();

	count(pool, reserved(pool));
	if (pool->held > pool->admitted && cap_fits(pool->device, 0))
		pool->admitted = pool->held;

	uint64_t excess = pool->held - pool->admitted;

	leave(scope);
	return excess;
}

static void discard(struct pool *pool)
{
	count(pool, 0);
	free(pool);
}

static bool measure(void *value, void *device_to_trim)
{
	struct pool *pool = value;

	/* The figure for use stays up after a cuMemFree, but the pool is trimmed all the same. */
	if (pool->abandoned && (!in_use(pool) || !reserved(pool))) {
		driver.cuMemPoolDestroy(pool->handle);
		discard(pool);
		return true;
	}
	if (!pool->device)
		return false;
	if (pool->device == device_to_trim && pool->handle)
		driver.cuMemPoolTrimTo(pool->handle, 0);
	else if (pool->device == device_to_trim)
		driver.cuDeviceGraphMemTrim(pool->device->ordinal);
	count(pool, reserved(pool));
	return false;
}

void pools_trim(struct device *device)
{
	struct driver_scope scope = enter();

	table_sweep(&pools, measure, device);
	leave(scope);
}

void pools_measure(void)
{
	pools_trim(nullptr);
}

bool pools_make_room(struct device *device, uint64_t bytes)
{
	pools_settle(CUDA_SUCCESS);
	if (cap_try(device, bytes))
		return true;
	pools_trim(device);
	return cap_try(device, bytes);
}

/*
 * A destroyed pool keeps its memory until its last allocation is freed, but can no longer be asked
 * about it. The driver refuses to destroy a default pool, and replaces a current one.
 */
static bool abandon(struct pool *pool)
{
	CUmemoryPool standard, current;

	if (!cap_exists || !pool->device || !in_use(pool) ||
	    driver.cuDeviceGetDefaultMemPool(&standard, pool->device->ordinal) ||
	    standard == pool->handle)
		return false;
	if (!driver.cuDeviceGetMemPool(&current, pool->device->ordinal) && current == pool->handle)
		driver.cuDeviceSetMemPool(pool->device->ordinal, standard);
	driver.cuMemPoolSetAttribute(pool->handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
	                             &(cuuint64_t){});
	return pool->abandoned = true;
}

CUresult pool_destroy(CUmemoryPool handle)
{
	struct driver_scope scope = enter();
	struct pool *pool = pool_of(handle);
	bool is_kept = pool && abandon(pool);
	CUresult result = is_kept ? CUDA_SUCCESS : driver.cuMemPoolDestroy(handle);

	if (pool && !is_kept && !result)
		discard(table_take(&pools, handle));
	leave(scope);
	return result;
}
