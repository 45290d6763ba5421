#include "shim/cap/family.h"

#include "policy/keys.h"
#include "shim/hooks/lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define VARIABLE "LIBCUSHION_FAMILY"
#define LEVEL_FORMAT "%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%x/"
#define LEVEL_LENGTH_MAX 64

/* Read at load time, as a program may clear or overwrite its environment. */
static struct family inherited;
static bool damaged;

static bool parse(const char *text, struct family *family)
{
	for (int length; *text; text += length) {
		struct family_level *level = &family->levels[family->depth];

		length = 0;
		if (family->depth == FAMILY_DEPTH_MAX ||
		    sscanf(text, LEVEL_FORMAT "%n", &level->token, &level->source,
		           &level->cap.number, &level->cap.share, &length) != 4 ||
		    !length)
			return false;
		family->depth++;
	}
	return true;
}

/* A file counts by its name as given, so that editing or relinking it does not split the family. */
static uint64_t source_of(const struct policy *policy)
{
	char value[POLICY_VALUE_MAX];
	const char *text = policy->origins[POLICY_KEY_MEMORY].source > POLICY_FROM_FILE
	                           ? policy_show_value(policy, POLICY_KEY_MEMORY, value)
	                           : getenv(policy_keys[POLICY_KEY_POLICY].name) ?: "";
	uint64_t hash = 0;

	while (*text)
		hash = hash * 131 + (unsigned char)*text++;
	return hash;
}

/* Before the kernel has entropy, the time and the process id are unique enough. */
static uint64_t new_token(void)
{
	struct timespec now;
	uint64_t token = 0;

	clock_gettime(CLOCK_REALTIME, &now);
	(void)!getrandom(&token, sizeof(token), GRND_NONBLOCK);
	return (token ^ (uint64_t)getpid() << 32 ^ now.tv_nsec << 1) | 1;
}

bool family_find(const struct policy *policy, struct family *family, struct policy_error *error)
{
	uint64_t source = source_of(policy);

	*family = inherited;
	if (damaged)
		return policy_fail(error, "%s in the environment is damaged; unset it", VARIABLE);
	if (family->depth && family->levels[family->depth - 1].source == source)
		return true;
	if (family->depth == FAMILY_DEPTH_MAX)
		return policy_fail(error, "at most %d caps can be nested", FAMILY_DEPTH_MAX);
	family->levels[family->depth++] = (struct family_level){
		new_token(), source, *policy_memory_entry(policy, policy->partition)};
	return true;
}

bool family_has_outer_cap(const struct family *family)
{
	for (unsigned i = 0; i + 1 < family->depth; i++)
		if (family->levels[i].cap.number || family->levels[i].cap.share)
			return true;
	return false;
}

bool family_load_policy(struct policy *policy)
{
	const char *file = getenv(policy_keys[POLICY_KEY_POLICY].name);
	struct policy_error ignored;
	struct stat status;

	if (file && *file && (stat(file, &status) != 0 || !S_ISREG(status.st_mode)))
		return false;
	return policy_load(policy, nullptr, &ignored) && !policy->disable;
}

/* bash has a setenv of its own, which does not work before its main. */
static void publish(const struct family *family)
{
	typeof(setenv) *set = lookup_real(RTLD_NEXT, "setenv");
	char buffer[FAMILY_DEPTH_MAX * LEVEL_LENGTH_MAX];
	struct text value = text_in(buffer, sizeof(buffer));

	for (unsigned i = 0; i < family->depth; i++) {
		const struct family_level *level = &family->levels[i];

		text_add(&value, LEVEL_FORMAT, level->token, level->source, level->cap.number,
		         level->cap.share);
	}
	set(VARIABLE, value.data, true);
}

/* A file with no cap founds one too, as an edit may add it. */
static void found(void)
{
	static struct policy policy;
	struct policy_error ignored;
	struct family family;

	if (!family_load_policy(&policy) || !family_find(&policy, &family, &ignored) ||
	    family.depth == inherited.depth)
		return;
	inherited = family;
	publish(&family);
}

[[gnu::constructor]] static void inherit(void)
{
	int saved = errno;

	damaged = !parse(getenv(VARIABLE) ?: "", &inherited);
	if (getenv(policy_keys[POLICY_KEY_MEMORY].name) ||
	    getenv(policy_keys[POLICY_KEY_POLICY].name))
		found();
	errno = saved;
}
