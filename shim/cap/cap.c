#include "shim/cap/cap.h"

#include "shim/cap/ledger.h"
#include "shim/driver.h"
#include "shim/log/log.h"
#include "shim/process.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define MIB(bytes) ((bytes) >> 20)

struct account {
	struct device *device;
	size_t gpu_bytes;
	_Atomic uint64_t used;

	pthread_mutex_t lock;
	/* Joined once there is a cap. */
	struct ledger ledger;
	/* By the index of the partition plus one, so that the first is for none yet. */
	uint64_t limits[POLICY_PARTITIONS_MAX + 1];
	bool by_partition;
};

atomic_bool cap_exists;

static struct account *accounts;
static atomic_bool running;
static struct family family;

static struct account *lock_account(const struct device *device)
{
	struct account *account = &accounts[device->ordinal];

	pthread_mutex_lock(&account->lock);
	return account;
}

static void unlock(struct account *account)
{
	pthread_mutex_unlock(&account->lock);
}

/* With CUSHION_PARTITION=auto it is negative until the GPU is used. */
static int partition_of(const struct account *account)
{
	return process_policy.partition < 0 ? account->device->grant : process_policy.partition;
}

static struct ledger_terms terms_of(const struct account *account)
{
	int partition = partition_of(account);

	return (struct ledger_terms){&family, account->gpu_bytes, account->limits[partition + 1],
	                             account->by_partition ? partition : -1};
}

static void publish(struct account *account, uint64_t bytes)
{
	ledger_publish(&account->ledger, partition_of(account), bytes);
}

static bool join(struct device *device, struct policy_error *error)
{
	struct account *account = lock_account(device);
	bool joined = account->ledger.own ||
	              ledger_join(&account->ledger, &process_policy, device->uuid, &family, error);

	publish(account, account->used);
	unlock(account);
	return joined;
}

static void set_limits(struct device *device, const struct policy *policy)
{
	struct account *account = lock_account(device);

	for (int i = -1; i < POLICY_PARTITIONS_MAX; i++)
		account->limits[i + 1] = ledger_own_limit(policy, i, account->gpu_bytes);
	account->by_partition = policy_memory_is_by_partition(policy);
	unlock(account);
}

bool cap_change(const struct policy *next, struct policy_error *error)
{
	bool capped = policy_limits_memory(next) || family_has_outer_cap(&family);

	for (int i = 0; i < device_count && capped; i++)
		if (!join(&devices[i], error))
			return false;
	for (int i = 0; i < device_count; i++)
		set_limits(&devices[i], next);
	cap_exists = capped;
	return true;
}

static void close_in_child(void)
{
	running = false;
	for (int i = 0; i < device_count; i++)
		ledger_disown(&accounts[i].ledger);
}

void cap_start(void)
{
	struct policy_error error;

	accounts = calloc(device_count + 1, sizeof(*accounts));
	if (!accounts)
		log_stop("out of memory while starting");
	for (int i = 0; i < device_count; i++) {
		accounts[i].device = &devices[i];
		driver.cuDeviceTotalMem_v2(&accounts[i].gpu_bytes, i);
	}
	if (!family_find(&process_policy, &family, &error) || !cap_change(&process_policy, &error))
		log_stop("CUSHION_MEMORY cannot be applied: %s", error.message);
	pthread_atfork(nullptr, nullptr, close_in_child);
	running = true;
}

struct device *cap_device_named(const char *uuid)
{
	for (int i = 0; running && i < device_count; i++)
		if (!strcmp(ledger_digits(devices[i].uuid), ledger_digits(uuid)))
			return &devices[i];
	return nullptr;
}

uint64_t cap_used(struct device *device)
{
	return accounts[device->ordinal].used;
}

uint64_t cap_limit(struct device *device)
{
	struct account *account = lock_account(device);
	struct ledger_terms terms = terms_of(account);

	unlock(account);
	return ledger_limit(&terms);
}

struct room cap_room(struct device *device)
{
	struct account *account = lock_account(device);
	struct ledger_terms terms = terms_of(account);
	struct room room = ledger_room(&account->ledger, &terms);

	unlock(account);
	return room;
}

/*
 * The claim is published before the second look, so of two processes that race for the last bytes
 * at least one sees the other. If both do, both withdraw and try again.
 */
static bool try_locked(struct account *account, uint64_t bytes)
{
	struct ledger_terms terms = terms_of(account);

	while (ledger_fits(&account->ledger, &terms, bytes)) {
		publish(account, account->used + bytes);
		if (ledger_fits(&account->ledger, &terms, 0)) {
			account->used += bytes;
			return true;
		}
		publish(account, account->used);
		sched_yield();
	}
	return false;
}

bool cap_try(struct device *device, uint64_t bytes)
{
	struct account *account = lock_account(device);
	bool fits = try_locked(account, bytes);

	unlock(account);
	return fits;
}

bool cap_fits(struct device *device, uint64_t bytes)
{
	struct account *account = lock_account(device);
	struct ledger_terms terms = terms_of(account);
	bool fits = ledger_fits(&account->ledger, &terms, bytes);

	unlock(account);
	return fits;
}

void cap_adjust(struct device *device, int64_t bytes)
{
	struct account *account = lock_account(device);

	account->used += bytes;
	publish(account, account->used);
	unlock(account);
}

CUresult cap_refuse(struct device *device, uint64_t bytes)
{
	if (!log_first("memory_cap", device->ordinal))
		return CUDA_ERROR_OUT_OF_MEMORY;

	struct room room = cap_room(device);
	struct caller caller = caller_find();

	log_finding(
		"memory_cap", device->ordinal,
		LOG_FIELDS(
			LOG_NUMBER("gpu", device->ordinal), LOG_TEXT("library", caller.library),
			LOG_NUMBER("requested_bytes", bytes), LOG_NUMBER("cap_bytes", room.limit),
			LOG_NUMBER("left_bytes", room.left),
			LOG_NUMBER("own_bytes", cap_used(device)),
			LOG_TEXT(
				"fix",
				"Raise CUSHION_MEMORY, or have the program and its children use less")),
		"%s asked for %" PRIu64 " MiB on GPU %d, where %" PRIu64 " MiB of the %" PRIu64
		" MiB cap are left; it got out-of-memory. Raise CUSHION_MEMORY if it needs more",
		caller.library, MIB(bytes) + !!(bytes % (1 << 20)), device->ordinal, MIB(room.left),
		MIB(room.limit));
	return CUDA_ERROR_OUT_OF_MEMORY;
}
