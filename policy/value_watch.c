/*
 * The watchdog's limit, what to do about a hang or a fault, and tracing.
 */
#include "policy/values.h"

#define HANG_AFTER_MIN_MS 50
#define HANG_AFTER_MAX_MS (7 * 24 * 3600 * 1000)

static const struct {
	const char *suffix;
	unsigned milliseconds;
} units[] = {{"h", 3600000}, {"m", 60000}, {"min", 60000}, {"s", 1000}, {"", 1000}, {"ms", 1}};

static const char *const reaction_words[] = {
	[POLICY_REPORT] = "report",
	[POLICY_EXIT] = "exit",
	nullptr,
};

/* Moves `text` past a decimal number. Negative if there is none. */
static double read_decimal(char **text)
{
	double number = 0;
	double scale = 1;

	if (!text_is_digit(**text))
		return -1;
	for (; text_is_digit(**text); ++*text)
		number = number * 10 + (**text - '0');
	if (**text == '.')
		for (++*text; text_is_digit(**text); ++*text)
			number += (**text - '0') * (scale /= 10);
	return number;
}

bool value_parse_hang_after(struct policy *policy, char *value, struct policy_error *error)
{
	policy->hang_is_off = text_equal(value, "off");
	if (policy->hang_is_off)
		return true;

	double number = read_decimal(&value);

	for (size_t i = 0; number >= 0 && i < sizeof(units) / sizeof(units[0]); i++) {
		double milliseconds = number * units[i].milliseconds;

		if (!text_equal(text_trim(value), units[i].suffix))
			continue;
		if (milliseconds < HANG_AFTER_MIN_MS || milliseconds > HANG_AFTER_MAX_MS)
			return policy_fail(error, "use a time from 50ms to 168h, or off");
		policy->hang_after_ms = (unsigned)(milliseconds + 0.5);
		return true;
	}
	return policy_fail(error, "use a time such as 500ms, 60s, 10m or 1h, or off");
}

void value_show_hang_after(const struct policy *policy, struct text *out)
{
	unsigned milliseconds = policy_hang_after_ms(policy);

	if (!milliseconds)
		text_add(out, "off");
	else if (milliseconds % 1000)
		text_add(out, "%ums", milliseconds);
	else
		text_add(out, "%us", milliseconds / 1000);
}

static bool parse_reaction(enum policy_reaction *reaction, const char *value,
                           struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, reaction_words, &index, error);

	*reaction = known ? index : POLICY_REPORT;
	return known;
}

bool value_parse_on_hang(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_reaction(&policy->on_hang, value, error);
}

void value_show_on_hang(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", reaction_words[policy->on_hang]);
}

bool value_parse_on_fault(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_reaction(&policy->on_fault, value, error);
}

void value_show_on_fault(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", reaction_words[policy->on_fault]);
}

bool value_parse_trace(struct policy *policy, char *value, struct policy_error *error)
{
	return value_switch(value, &policy->trace, error);
}

void value_show_trace(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", policy->trace ? "on" : "off");
}
