#include "shim/device.h"

#include "shim/driver.h"
#include "shim/gate/gate.h"
#include "shim/log/log.h"
#include "shim/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct device *devices;
int device_count;

/* What the first record says about one GPU. */
struct description {
	char name[128];
	struct log_field fields[8];
};

static int driver_version(void)
{
	int version = 0;

	driver.cuDriverGetVersion(&version);
	return version;
}

bool device_plan(struct device *device, struct policy_error *error)
{
	if (device->planned)
		return true;
	if (!driver_has(cuGreenCtxStreamCreate)) {
		int version = driver_version();

		snprintf(
			error->message, sizeof(error->message),
			"SM partitions need a driver for CUDA 12.5 or newer, and this one is for %d.%d",
			version / 1000, version % 1000 / 10);
		return false;
	}
	device->gpu.device = device->ordinal;
	device->gpu.get_resource = driver.cuDeviceGetDevResource;
	device->gpu.split_by_count = driver.cuDevSmResourceSplitByCount;
	device->planned =
		partition_plan(&process_policy, split_gpu_by, &device->gpu, &device->plan, error);
	return device->planned;
}

void device_read_priorities(struct device *device, const struct policy *policy)
{
	for (unsigned i = 0; i < (policy->partition_count ?: 1); i++)
		device->priorities[i] = policy_priority_in(policy, (int)i);
}

bool device_has_priority(struct device *device)
{
	bool found = false;

	pthread_mutex_lock(&device->lock);
	for (unsigned i = 0; i < POLICY_PARTITIONS_MAX; i++)
		found |= device->priorities[i] != POLICY_PRIORITY_NORMAL;
	pthread_mutex_unlock(&device->lock);
	return found;
}

static void identify(struct device *device, int ordinal)
{
	CUuuid uuid = {};
	const unsigned char *bytes = (const unsigned char *)uuid.bytes;
	char *end = stpcpy(device->uuid, "GPU");

	driver.cuDeviceGetUuid_v2(&uuid, ordinal);
	for (int i = 0; i < 16; i++) {
		bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

		end += snprintf(end, sizeof("-00"), "%s%02x", dash ? "-" : "", bytes[i]);
	}
	driver.cuDeviceGetAttribute((int *)&device->total_sms,
	                            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal);
	device_read_priorities(device, &process_policy);
	device->ordinal = ordinal;
	device->stand_in = policy_allows_device(&process_policy, ordinal, bytes) ? device : nullptr;
	device->grant = device->claim = -1;
	device->recent = &device->primary;
	context_init(&device->primary, device, CONTEXT_PRIMARY);
	lane_init(&device->root, LANE_ROOT, &device->primary, CU_STREAM_LEGACY);
}

static void choose_stand_ins(void)
{
	struct device *first = nullptr;

	for (int i = 0; i < device_count && !first; i++)
		first = devices[i].stand_in;
	if (!first && device_count)
		log_stop(
			"CUSHION_DEVICES names none of the %d visible GPUs; its ordinals count those that CUDA_VISIBLE_DEVICES leaves",
			device_count);
	for (int i = 0; i < device_count; i++)
		devices[i].stand_in = devices[i].stand_in ?: first;
}

static void apply_policy(struct device *device)
{
	struct policy_error error;

	if (!policy_needs_split(&process_policy) || !device_is_allowed(device))
		return;
	if (!device_plan(device, &error))
		log_stop("GPU %d: %s", device->ordinal, error.message);
	device->shown_sms = device->plan.shown;
}

static const struct log_field *describe(const struct device *device, struct description *about)
{
	struct log_field *field = about->fields;
	unsigned total = device->total_sms;

	driver.cuDeviceGetName(about->name, sizeof(about->name), device->ordinal);

	*field++ = LOG_NUMBER("gpu", device->ordinal);
	*field++ = LOG_TEXT("uuid", device->uuid);
	*field++ = LOG_TEXT("name", about->name);
	*field++ = LOG_NUMBER("sms", total);
	*field++ = LOG_NUMBER("shown_sms", device_shown_sms(device));
	if (!device->planned) {
		*field++ = LOG_NUMBER("requested_sms", total);
		*field = LOG_NUMBER("granted_sms", device_is_allowed(device) ? total : 0);
	} else if (process_policy.partition != POLICY_PARTITION_AUTO ||
	           process_policy.partitions_are_equal) {
		int index = process_policy.partition < 0 ? 0 : process_policy.partition;
		const struct partition_grant *grant = &device->plan.grants[index];

		*field++ = LOG_NUMBER("requested_sms", grant->requested);
		*field = LOG_NUMBER("granted_sms", sm_set_count(&device->plan.split, &grant->set));
	}
	return about->fields;
}

static void open_log(void)
{
	struct description about[device_count + 1];
	const struct log_field *gpus[device_count + 1];

	memset(about, 0, sizeof(about));
	for (int i = 0; i < device_count; i++)
		gpus[i] = describe(&devices[i], &about[i]);
	log_open(&process_policy, driver_version(), gpus, device_count);
}

void devices_start(void)
{
	driver.cuDeviceGetCount(&device_count);
	devices = calloc(device_count + 1, sizeof(*devices));
	if (!devices)
		log_stop("out of memory while starting");
	for (int i = 0; i < device_count; i++)
		identify(&devices[i], i);
	choose_stand_ins();
	for (int i = 0; i < device_count; i++)
		apply_policy(&devices[i]);
	open_log();
}

void devices_close_claims(void)
{
	for (int i = 0; i < device_count; i++) {
		if (devices[i].claim >= 0)
			close(devices[i].claim);
		devices[i].claim = -1;
		gate_close_in_child(&devices[i]);
	}
}

struct device *device_with_fewer_sms(void)
{
	CUdevice ordinal;
	struct device *device = driver.cuCtxGetDevice(&ordinal) ? nullptr : device_of(ordinal);

	return device && device_shown_sms(device) < device->total_sms ? device : nullptr;
}
