#include "shim/partitions/grant.h"

#include "policy/text.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/gate/gate.h"
#include "shim/log/log.h"
#include "shim/partitions/claim.h"
#include "shim/process.h"
#include "shim/tenant/agree.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Each partition made ahead costs about 5 MiB, so a finer step gets no more of them. */
#define AHEAD_STEP 8

/* What one GPU is to get, worked out before any is changed. */
struct proposal {
	struct partition_plan plan;
	struct green *green;
};

unsigned grant_sms(struct device *device)
{
	struct green *green = device->primary.green;

	return green ? green->sms : device->total_sms;
}

enum policy_priority grant_priority(struct device *device)
{
	return device->priority;
}

static void count_user(struct context *context, const struct sm_set *set, int change)
{
	for (unsigned i = 0; context->asked_sms && i < SM_UNITS_MAX; i++)
		context->device->users[i] += sm_set_has(set, i) * change;
}

static struct sm_set choose_set(struct context *context)
{
	struct device *device = context->device;
	const struct sm_set *share = &device->plan.grants[device->grant].set;
	struct sm_set set = context->asked_sms ? partition_place(&device->plan.split, share,
	                                                         device->users, context->asked_sms)
	                                       : *share;

	count_user(context, &set, 1);
	return context->placed = set;
}

void grant_place(struct context *context)
{
	struct sm_set set = choose_set(context);

	green_init(&context->token, context->device, &set);
	context->green = &context->token;
	DL_APPEND(context->device->merged, context);
}

void grant_vacate(struct context *context)
{
	count_user(context, &context->placed, -1);
	DL_DELETE(context->device->merged, context);
}

/* A merged context keeps its handle, and runs in another partition. */
static void replace_merged(struct device *device)
{
	struct context *context;

	memset(device->users, 0, sizeof(device->users));
	DL_FOREACH(device->merged, context) {
		struct sm_set set = choose_set(context);
		struct green *green = &context->token;

		if (memcmp(&set, &green->set, sizeof(set)) != 0 && green_for(device, &set, &green))
			green = device->primary.green;
		context->strayed |= green != context->green;
		context->green = green;
	}
}

/* Does all that can fail, for a GPU whose primary context is open. */
static bool prepare(struct device *device, const struct partition_plan *plan,
                    enum policy_priority priority, struct green **green, struct policy_error *error)
{
	const struct sm_set *set = &plan->grants[device->grant].set;
	unsigned sms = device->planned ? sm_set_count(&plan->split, set) : device->total_sms;
	CUresult result = CUDA_SUCCESS;

	*green = nullptr;
	if (sms < device->total_sms)
		result = green_for(device, set, green);
	if (result)
		return policy_fail(error, "cannot make a partition of %u SMs: %s", sms,
		                   driver_error_name(result));
	return gate_prepare(device, priority, error);
}

static void apply(struct device *device, struct green *green)
{
	enum policy_priority priority = device->priorities[device->grant];

	if (green != device->primary.green) {
		device->primary.green = green;
		replace_merged(device);
	}
	device->priority = priority;
	gate_apply(device);
	lanes_unsettle(device);
	if (green || priority != POLICY_PRIORITY_NORMAL)
		lanes_start_translating(&device->primary);
}

/* Sets from a second split would overlap those in use. */
static bool keep_split(void *split, unsigned, struct sm_split *same)
{
	*same = *(struct sm_split *)split;
	return true;
}

static void open_for(struct device *device, const struct policy *policy)
{
	struct partition_plan plan;
	struct policy_error error;
	struct green *green;

	if (!partition_plan(policy, keep_split, &device->plan.split, &plan, &error))
		return;

	const struct sm_set *set = &plan.grants[device->grant].set;

	if (sm_set_count(&plan.split, set) < device->total_sms)
		green_for(device, set, &green);
}

/* `amount` is a member of `policy`, and keeps its value. */
static void open_for_each_size(struct device *device, struct policy *policy,
                               struct policy_sms *amount)
{
	struct policy_sms given = *amount;

	for (unsigned sms = AHEAD_STEP; sms < device->total_sms + AHEAD_STEP; sms += AHEAD_STEP) {
		*amount = (struct policy_sms){.count = sms};
		open_for(device, policy);
	}
	*amount = given;
}

/*
 * The driver makes a green context only once the process's running kernels have ended. A floor
 * announces live changes, so their likely partitions are made now, while nothing runs: those of
 * every cap, and of every border in a table of one sized partition and the rest.
 */
static void open_ahead(struct device *device)
{
	struct policy *policy =
		policy_sms_given(process_policy.min_sms) ? malloc(sizeof(*policy)) : nullptr;

	if (!policy)
		return;
	*policy = process_policy;
	open_for_each_size(device, policy, &policy->sms);
	for (int i = 0; i < 2 && policy->partition_count == 2 && !policy->partitions_are_equal; i++)
		if (!policy_sms_given(policy->partitions[!i].sms))
			open_for_each_size(device, policy, &policy->partitions[i].sms);
	free(policy);
}

void grant_open(struct device *device)
{
	struct policy_error error;
	struct green *green;

	if (device->grant < 0)
		device->grant = claim_partition(device);
	if (!prepare(device, &device->plan, device->priorities[device->grant], &green, &error))
		log_stop("GPU %d: %s", device->ordinal, error.message);
	open_ahead(device);
	apply(device, green);
	if (device->primary.translated)
		lanes_translate(&device->primary);
	device->primary.asked_sms = device->plan.grants[device->grant].requested;
	if (policy_limits_sms(&process_policy))
		log_event(
			"partition",
			LOG_FIELDS(LOG_NUMBER("gpu", device->ordinal),
		                   LOG_TEXT("partition",
		                            process_policy.partition_count
		                                    ? process_policy.partitions[device->grant].name
		                                    : nullptr),
		                   LOG_NUMBER("requested_sms", device->primary.asked_sms),
		                   LOG_NUMBER("granted_sms", grant_sms(device))));
}

/* The program has sized its grids by the count that it was shown. */
static bool check_sms(struct device *device, const struct policy *next, struct partition_plan *plan,
                      struct policy_error *error)
{
	int index = device->grant < 0 ? next->partition : device->grant;

	if (!device->planned && !policy_limits_sms(next))
		return true;
	if (!device_plan(device, error) ||
	    !partition_plan(next, keep_split, &device->plan.split, plan, error))
		return false;

	unsigned sms =
		index < 0 ? plan->shown : sm_set_count(&plan->split, &plan->grants[index].set);

	if (sms < device_shown_sms(device))
		return policy_fail(
			error,
			"%u SMs is below the %u that the program was shown; start it with a lower CUSHION_MIN_SMS",
			sms, device_shown_sms(device));
	if (device->own_greens && index >= 0 &&
	    memcmp(&plan->grants[index].set, &device->plan.grants[index].set,
	           sizeof(struct sm_set)) != 0)
		return policy_fail(
			error, "the program has green contexts of its own, which cannot be moved");
	return agree_to_resize(device, plan, error);
}

/* Only work on lanes passes the gate. */
static bool check_priority(struct device *device, enum policy_priority priority,
                           struct policy_error *error)
{
	return !device->native_count || priority == POLICY_PRIORITY_NORMAL ||
	       priority == device->priority ||
	       policy_fail(
		       error,
		       "the program has a context of its own, which a priority would not reach; start it with CUSHION_CONTEXTS=merge");
}

static bool propose(struct device *device, const struct policy *next, struct proposal *proposal,
                    struct policy_error *error)
{
	enum policy_priority priority = policy_priority_in(next, device->grant);

	if (!device_is_allowed(device))
		return true;
	return check_sms(device, next, &proposal->plan, error) &&
	       check_priority(device, priority, error) &&
	       (!device->primary.alive ||
	        prepare(device, &proposal->plan, priority, &proposal->green, error));
}

static void commit(struct device *device, const struct policy *next,
                   const struct proposal *proposal)
{
	if (device->planned)
		memcpy(device->plan.grants, proposal->plan.grants, sizeof(device->plan.grants));
	device->plan.layout = proposal->plan.layout;
	if (device->layout)
		device->layout = proposal->plan.layout;
	device_read_priorities(device, next);
	if (device->primary.alive)
		apply(device, proposal->green);
}

bool grant_change(const struct policy *next, struct policy_error *error)
{
	struct proposal *proposals = calloc(device_count + 1, sizeof(*proposals));
	bool accepted = true;

	if (!proposals || !process_is_on()) {
		free(proposals);
		return policy_fail(error, "out of memory");
	}
	for (int i = 0; i < device_count; i++) {
		pthread_mutex_lock(&devices[i].lock);
		accepted = accepted && propose(&devices[i], next, &proposals[i], error);
	}
	for (int i = 0; i < device_count; i++) {
		if (accepted && device_is_allowed(&devices[i]))
			commit(&devices[i], next, &proposals[i]);
		pthread_mutex_unlock(&devices[i].lock);
	}
	free(proposals);
	return accepted;
}
