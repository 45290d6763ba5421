/*
 * Values that are one word out of a few.
 */
#include "policy/values.h"

#include <string.h>

static const char *const mps_words[] = {
	[POLICY_MPS_JOIN] = "join",
	[POLICY_MPS_START] = "start",
	[POLICY_MPS_OFF] = "off",
	nullptr,
};

static const char *const contexts_words[] = {
	[POLICY_CONTEXTS_AUTO] = "auto",
	[POLICY_CONTEXTS_MERGE] = "merge",
	[POLICY_CONTEXTS_NATIVE] = "native",
	nullptr,
};

static const char *const guard_words[] = {
	[POLICY_GUARD_FIX] = "fix",     [POLICY_GUARD_STRICT] = "strict",
	[POLICY_GUARD_ERROR] = "error", [POLICY_GUARD_WARN] = "warn",
	[POLICY_GUARD_OFF] = "off",     nullptr,
};

static const char *const sharing_words[] = {"off", "weights", nullptr};

/* Even entries are false and odd ones true. */
static const char *const switch_words[] = {"0",    "1",   "no", "yes",  "false",
                                           "true", "off", "on", nullptr};

bool value_word(const char *value, const char *const words[], unsigned *index,
                struct policy_error *error)
{
	struct text_guess guess = {.word = value};
	char buffer[128];
	struct text list = text_in(buffer, sizeof(buffer));

	for (*index = 0; words[*index]; ++*index) {
		if (text_equal(value, words[*index]))
			return true;
		text_guess_offer(&guess, words[*index]);
		text_add(&list, "%s%s",
		         !*index             ? ""
		         : words[*index + 1] ? ", "
		                             : " or ",
		         words[*index]);
	}
	if (guess.distance <= 2 && guess.distance < strlen(guess.best))
		return policy_fail(error, "did you mean %s? Use %s", guess.best, list.data);
	return policy_fail(error, "use %s", list.data);
}

bool value_parse_mps(struct policy *policy, char *value, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, mps_words, &index, error);

	policy->mps = known ? index : POLICY_MPS_JOIN;
	return known;
}

void value_show_mps(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", mps_words[policy->mps]);
}

bool value_parse_contexts(struct policy *policy, char *value, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, contexts_words, &index, error);

	policy->contexts = known ? index : POLICY_CONTEXTS_AUTO;
	return known;
}

void value_show_contexts(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", contexts_words[policy->contexts]);
}

bool value_parse_guard(struct policy *policy, char *value, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, guard_words, &index, error);

	policy->guard = known ? index : POLICY_GUARD_FIX;
	return known;
}

void value_show_guard(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", guard_words[policy->guard]);
}

bool value_switch(const char *value, bool *is_on, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, switch_words, &index, error);

	*is_on = known && index % 2;
	return known;
}

bool value_parse_sharing(struct policy *policy, char *value, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, sharing_words, &index, error);

	policy->shares_weights = known && index;
	return known;
}

void value_show_sharing(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", sharing_words[policy->shares_weights]);
}

bool value_parse_disable(struct policy *policy, char *value, struct policy_error *error)
{
	return value_switch(value, &policy->disable, error);
}

void value_show_disable(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", switch_words[policy->disable]);
}
