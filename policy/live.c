#include "policy/live.h"

#include "policy/layers.h"
#include "policy/relations.h"

#include <stdio.h>
#include <string.h>

#define LIVE_KEYS                                                                                  \
	"CUSHION_SMS, CUSHION_PRIORITY, CUSHION_MEMORY and the sizes in CUSHION_PARTITIONS"

bool policy_key_is_live(enum policy_key_id id)
{
	return id == POLICY_KEY_SMS || id == POLICY_KEY_PRIORITY || id == POLICY_KEY_MEMORY ||
	       id == POLICY_KEY_PARTITIONS;
}

static bool is_given(const struct policy *policy, enum policy_key_id id)
{
	return policy->origins[id].source != POLICY_FROM_DEFAULT;
}

bool policy_same(const struct policy *first, const struct policy *second, enum policy_key_id id)
{
	char one[POLICY_VALUE_MAX], other[POLICY_VALUE_MAX];

	/* A layer lacks the default folders. */
	if (!is_given(first, id) && !is_given(second, id))
		return true;
	return !strcmp(policy_show_value(first, id, one), policy_show_value(second, id, other));
}

bool policy_file_layer(struct policy *layer, const struct policy *start, const char *contents,
                       struct policy_error *error)
{
	memset(layer, 0, sizeof(*layer));
	memcpy(layer->file, start->file, sizeof(layer->file));
	return policy_scan(layer, contents, error);
}

/* On a command line the prefix may be left out, and the name written as a flag is. */
static void spell_key(const char *assignment, char name[POLICY_NAME_MAX])
{
	snprintf(name, POLICY_NAME_MAX, "%s%.*s",
	         text_starts_with(assignment, POLICY_PREFIX) ? "" : POLICY_PREFIX,
	         (int)strcspn(assignment, "="), assignment);
	for (char *c = name; *c; c++)
		if (*c == '-')
			*c = '_';
		else if (*c >= 'a' && *c <= 'z')
			*c = (char)(*c - 'a' + 'A');
}

static bool refuse_fixed(enum policy_key_id id, struct policy_error *error)
{
	return policy_fail(error, "%s cannot change while the program runs; only " LIVE_KEYS " can",
	                   policy_keys[id].name);
}

bool policy_override(struct policy *overrides, const char *assignment, struct policy_error *error)
{
	const char *equals = strchr(assignment, '=');
	char name[POLICY_NAME_MAX];

	if (!equals)
		return policy_fail(error, "\"%.80s\" is not KEY=VALUE", assignment);
	spell_key(assignment, name);

	enum policy_key_id id = policy_key_find(name);

	if (id == POLICY_KEY_COUNT)
		return policy_fail(error, "unknown key %s; the keys that can change are " LIVE_KEYS,
		                   name);
	if (!policy_key_is_live(id))
		return refuse_fixed(id, error);
	return policy_set(overrides, id, equals + 1,
	                  (struct policy_origin){.source = POLICY_FROM_SET}, error);
}

const char *policy_overrider(const struct policy *start, const struct policy *overrides,
                             enum policy_key_id id)
{
	if (is_given(overrides, id))
		return "cushion set";
	return start->origins[id].source > POLICY_FROM_FILE ? "a flag or the environment" : nullptr;
}

static bool copy_key(struct policy *to, const struct policy *from, enum policy_key_id id,
                     struct policy_error *error)
{
	char value[POLICY_VALUE_MAX];

	if (!is_given(to, id) && !is_given(from, id))
		return true;
	return policy_set(to, id, is_given(from, id) ? policy_show_value(from, id, value) : "",
	                  from->origins[id], error);
}

static bool has_same_partitions(const struct policy *next, const struct policy *start)
{
	bool same = next->partition_count == start->partition_count &&
	            next->partitions_are_equal == start->partitions_are_equal;

	for (unsigned i = 0; same && i < next->partition_count; i++)
		same = text_equal(next->partitions[i].name, start->partitions[i].name);
	return same;
}

bool policy_revise(struct policy *next, const struct policy *start, const struct policy *file,
                   const struct policy *overrides, struct policy_error *error)
{
	*next = *start;
	for (int id = 0; id < POLICY_KEY_COUNT; id++) {
		if (is_given(overrides, id) && !copy_key(next, overrides, id, error))
			return false;
		if (!policy_overrider(start, overrides, id) && !copy_key(next, file, id, error))
			return false;
	}
	if (!has_same_partitions(next, start))
		return policy_fail(
			error,
			"CUSHION_PARTITIONS must keep its names and their order while the program runs; only sizes can change");
	/* A partition given by number gets its name here, so this comes before the comparison. */
	if (text_equal(next->partition_name, start->partition_name)
	            ? !policy_relate_limits(next, error)
	            : !policy_relate(next, false, error))
		return false;
	next->partition = start->partition;
	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		if (!policy_key_is_live(id) && !policy_same(next, start, id))
			return refuse_fixed(id, error);
	return true;
}
