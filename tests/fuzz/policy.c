/*
 * A policy file is refused with a printable reason, or else its values can be handed on as flags
 * and its partitions do not overlap.
 */
#include "policy/live.h"
#include "policy/partition.h"
#include "tests/fuzz/fuzz.h"

#define SMS 132

static bool split_gpu(void *, unsigned size, struct sm_split *split)
{
	size = size ?: 8;
	*split = (struct sm_split){SMS, size, SMS / size, SMS % size};
	return size % 2 == 0 && size <= SMS;
}

static void require_reason(const struct policy_error *error)
{
	REQUIRE(error->message[0] && fuzz_is_printable(error->message, ""));
}

static void check_plan(const struct policy *policy)
{
	static struct partition_plan plan;
	struct policy_error error = {};
	struct sm_set all = {};
	unsigned sms = 0;

	if (!partition_plan(policy, split_gpu, nullptr, &plan, &error)) {
		require_reason(&error);
		return;
	}
	for (unsigned i = 0; i < plan.count; i++) {
		REQUIRE(sm_set_count(&plan.split, &plan.grants[i].set));
		sms += sm_set_count(&plan.split, &plan.grants[i].set);
		for (unsigned word = 0; word < SM_UNITS_MAX / 64; word++)
			all.units[word] |= plan.grants[i].set.units[word];
	}
	REQUIRE(sms <= SMS && sms == sm_set_count(&plan.split, &all));
}

static void check_handing_on(const struct policy *policy)
{
	static char values[POLICY_KEY_COUNT][POLICY_VALUE_MAX];
	static struct policy again;
	struct policy_flags flags = {.partition_is_optional = true};
	struct policy_error error;

	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		if (policy->origins[id].source == POLICY_FROM_FILE)
			flags.values[id] = policy_show_value(policy, id, values[id]);
	REQUIRE(policy_load(&again, &flags, &error));
	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		REQUIRE(!flags.values[id] || policy_same(policy, &again, id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct policy policy;
	struct policy_flags flags = {.partition_is_optional = true};
	struct policy_error error = {};
	int file = fuzz_file(data, size);
	char path[32];

	clearenv();
	snprintf(path, sizeof(path), "/dev/fd/%d", file);
	flags.values[POLICY_KEY_POLICY] = path;
	if (!policy_load(&policy, &flags, &error)) {
		require_reason(&error);
	} else if (!policy.disable) {
		check_handing_on(&policy);
		check_plan(&policy);
	}
	close(file);
	return 0;
}
