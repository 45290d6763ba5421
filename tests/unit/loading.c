#include "tests/unit/loading.h"

struct policy policy;

const char *load_with(const struct policy_flags *flags)
{
	struct policy_error error;

	return policy_load(&policy, flags, &error) ? "" : formatted("%s", error.message);
}

const char *load(const char *text)
{
	file_write("gpu.env", text);
	setenv("CUSHION_POLICY", "gpu.env", true);
	return load_with(nullptr);
}

const char *value_of(enum policy_key_id id)
{
	char buffer[POLICY_VALUE_MAX];

	return formatted("%s", policy_show_value(&policy, id, buffer));
}

const char *origin_of(enum policy_key_id id)
{
	char buffer[POLICY_VALUE_MAX];

	return formatted("%s", policy_show_origin(&policy, id, buffer));
}
