/*
 * Layers the sources of a policy, weakest first, and then checks the keys against each other.
 */
#include "policy/policy.h"

#include "policy/file.h"
#include "policy/folders.h"
#include "policy/keys.h"
#include "policy/layers.h"
#include "policy/relations.h"
#include "policy/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool parse(struct policy *policy, enum policy_key_id id, const char *value,
                  struct policy_error *error)
{
	char copy[POLICY_VALUE_MAX];

	if (snprintf(copy, sizeof(copy), "%s", value) >= (int)sizeof(copy))
		return policy_fail(error, "use at most %zu bytes", sizeof(copy) - 1);

	char *trimmed = text_trim(copy);

	if (*trimmed == '$' || *trimmed == '~')
		return policy_fail(error, "Cushion does not expand %c; write the value in full",
		                   *trimmed);
	return policy_keys[id].parse(policy, trimmed, error);
}

static bool is_blank(const char *value)
{
	return !value || !value[strspn(value, " \t\r\n")];
}

bool policy_set(struct policy *policy, enum policy_key_id id, const char *value,
                struct policy_origin origin, struct policy_error *error)
{
	const struct policy_key *key = &policy_keys[id];

	policy->origins[id] = is_blank(value) ? (struct policy_origin){} : origin;
	if (parse(policy, id, is_blank(value) ? key->fallback : value, error))
		return true;
	if (origin.source == POLICY_FROM_FLAG)
		return policy_fail(error, "bad value \"%.80s\" for --%s; %s", value, key->flag,
		                   error->message);
	return policy_fail(error, "bad value \"%.80s\" for %s%s; %s", value, key->name,
	                   origin.source == POLICY_FROM_ENVIRONMENT ? " in the environment" : "",
	                   error->message);
}

/* Applies the flag or else the variable. A blank variable counts as unset, as scripts expect. */
static bool override(struct policy *policy, enum policy_key_id id, const struct policy_flags *flags,
                     struct policy_error *error)
{
	const char *flag = flags ? flags->values[id] : nullptr;
	const char *variable = secure_getenv(policy_keys[id].name);

	if (flag && is_blank(flag))
		return policy_fail(error, "--%s has an empty value", policy_keys[id].flag);
	if (flag)
		return policy_set(policy, id, flag,
		                  (struct policy_origin){.source = POLICY_FROM_FLAG}, error);
	return is_blank(variable) ||
	       policy_set(policy, id, variable,
	                  (struct policy_origin){.source = POLICY_FROM_ENVIRONMENT}, error);
}

static bool unknown_key(const char *name, const char *where, struct policy_error *error)
{
	struct text_guess guess = policy_key_guess(name);

	if (guess.distance <= 3)
		return policy_fail(error, "unknown key %.80s%s; did you mean %s?", name, where,
		                   guess.best);
	return policy_fail(error, "unknown key %.80s%s; cushion --help lists the keys", name,
	                   where);
}

static bool is_slip(const char *name)
{
	return strlen(name) > strlen(POLICY_PREFIX) && policy_key_guess(name).distance <= 1;
}

static bool visit_assignment(void *context, const char *name, char *value, unsigned line,
                             struct policy_error *error)
{
	struct policy *policy = context;
	enum policy_key_id id = policy_key_find(name);

	if (id == POLICY_KEY_COUNT && (text_starts_with(name, POLICY_PREFIX) || is_slip(name)))
		return unknown_key(name, "", error);
	if (id == POLICY_KEY_COUNT || !value)
		return true;
	if (id != POLICY_KEY_POLICY)
		return policy_set(policy, id, value, (struct policy_origin){POLICY_FROM_FILE, line},
		                  error);
	/* A file that a service manager also loads may name itself. */
	if (!is_blank(value) && strcmp(basename(value), basename(policy->file)) != 0)
		return policy_fail(error,
		                   "a policy file cannot include another; copy its lines here");
	return true;
}

bool policy_scan(struct policy *policy, const char *contents, struct policy_error *error)
{
	unsigned line;

	return syntax_scan(contents, visit_assignment, policy, &line, error) ||
	       policy_fail(error, "%s:%u: %s", policy->file, line, error->message);
}

static bool load_file(struct policy *policy, bool accept_pipe, struct policy_error *error)
{
	char *contents = policy_read_file(policy, accept_pipe, error);
	bool good = contents && policy_scan(policy, contents, error);

	free(contents);
	return good;
}

/*
 * A slip of the finger would silently lose a limit, so it is an error. Other names only get a
 * warning: scripts and Kubernetes put variables such as CUSHION_PORT in the environment.
 */
static bool check_environment(struct policy *policy, struct policy_error *error)
{
	for (char **entry = environ; entry && *entry; entry++) {
		char name[POLICY_NAME_MAX];

		if (strncmp(*entry, POLICY_PREFIX, strlen(POLICY_PREFIX)) != 0)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);
		if (policy_key_find(name) != POLICY_KEY_COUNT)
			continue;
		unknown_key(name, " in the environment", error);
		if (is_slip(name))
			return false;
		memcpy(policy->warning, error->message, sizeof(policy->warning));
	}
	return true;
}

static bool load_sources(struct policy *policy, const struct policy_flags *flags,
                         struct policy_error *error)
{
	if (!check_environment(policy, error) || !override(policy, POLICY_KEY_POLICY, flags, error))
		return false;
	if (policy->file[0] && !load_file(policy, flags, error))
		return false;
	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		if (!override(policy, id, flags, error))
			return false;
	return policy->disable ||
	       policy_relate(policy, flags && flags->partition_is_optional, error);
}

bool policy_load(struct policy *policy, const struct policy_flags *flags,
                 struct policy_error *error)
{
	/* Every default is zero. */
	memset(policy, 0, sizeof(*policy));
	if (!override(policy, POLICY_KEY_DISABLE, flags, error))
		return false;
	if (!policy->disable && !load_sources(policy, flags, error))
		return false;
	policy_default_folders(policy);
	return true;
}
