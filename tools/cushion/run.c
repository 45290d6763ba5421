/*
 * cushion run: checks the policy, hands it on in the environment, and becomes the program.
 */
#include "tools/cushion/command.h"
#include "tools/cushion/preload.h"
#include "tools/cushion/program.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Variables are set again too, which makes their paths absolute. The library reads the file. */
static bool needs_export(const struct policy *policy, enum policy_key_id id)
{
	enum policy_source source = policy->origins[id].source;

	return source == POLICY_FROM_FILE ? policy->file_is_transient
	                                  : source != POLICY_FROM_DEFAULT;
}

bool export_policy(const struct policy *policy)
{
	char value[POLICY_VALUE_MAX];

	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		if (needs_export(policy, id) &&
		    setenv(policy_keys[id].name, policy_show_value(policy, id, value), true) != 0)
			return complain("cannot set %s: %m", policy_keys[id].name);
	if (policy->file_is_transient)
		unsetenv(policy_keys[POLICY_KEY_POLICY].name);
	return true;
}

static bool check_program(const struct policy *policy, const char *name)
{
	char path[PATH_MAX];
	const char *obstacle = policy->disable ? nullptr : program_obstacle(name, path);

	if (!obstacle)
		return true;
	if (policy_needs_split(policy) || policy_limits_devices(policy) ||
	    policy_limits_memory(policy))
		return complain(
			"%s %s, so the library cannot be preloaded and the limits would not apply; put cushion run directly in front of the CUDA program",
			path, obstacle);
	complain("warning: %s %s, so it runs without Cushion", path, obstacle);
	return true;
}

int run_main(int argc, char **argv)
{
	static struct policy policy;
	struct policy_flags flags = {};
	int first = flags_parse(argc, argv, &flags);

	if (first == argc)
		complain("no program given; try cushion run --sms 32 -- PROGRAM");
	if (first < 0 || first == argc || !load_policy(&policy, &flags) ||
	    !check_program(&policy, argv[first]) || !export_policy(&policy) || !preload_library())
		return POLICY_EXIT_STATUS;

	execvp(argv[first], argv + first);

	int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	complain("cannot run %s: %m", argv[first]);
	return status;
}
