/*
 * SM amounts and the partition table.
 */
#include "policy/values.h"

#include <stdio.h>
#include <string.h>

#define SMS_MAX 100000

bool value_share(char *value, unsigned *share)
{
	char *decimals = value;
	unsigned whole, hundredths = 0;

	if (!text_number(strsep(&decimals, "."), 100, &whole))
		return false;
	if (decimals) {
		if (strlen(decimals) > 2 || !text_number(decimals, 99, &hundredths))
			return false;
		hundredths *= decimals[1] ? 1 : 10;
	}
	*share = whole * 100 + hundredths;
	return *share && *share <= POLICY_SHARE_WHOLE;
}

/* `no_amount` is the word that stands in for a number. */
static bool parse_amount(char *value, const char *no_amount, struct policy_sms *sms,
                         struct policy_error *error)
{
	char *percent = strchr(value, '%');

	*sms = (struct policy_sms){};
	if (text_equal(value, no_amount))
		return true;
	if (text_number(value, SMS_MAX, &sms->count) && sms->count)
		return true;
	if (percent && !percent[1]) {
		*percent = '\0';
		if (value_share(text_trim(value), &sms->share))
			return true;
	}
	return policy_fail(
		error, "use a number of SMs such as 32, a share up to 100%% such as 25%%, or %s",
		no_amount);
}

void value_show_share(unsigned share, struct text *out)
{
	unsigned whole = share / 100, hundredths = share % 100;

	if (hundredths % 10)
		text_add(out, "%u.%02u%%", whole, hundredths);
	else if (hundredths)
		text_add(out, "%u.%u%%", whole, hundredths / 10);
	else
		text_add(out, "%u%%", whole);
}

static void show_amount(struct policy_sms sms, const char *no_amount, struct text *out)
{
	if (sms.count)
		text_add(out, "%u", sms.count);
	else if (sms.share)
		value_show_share(sms.share, out);
	else
		text_add(out, "%s", no_amount);
}

bool value_parse_sms(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_amount(value, "all", &policy->sms, error);
}

void value_show_sms(const struct policy *policy, struct text *out)
{
	show_amount(policy->sms, "all", out);
}

bool value_parse_min_sms(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_amount(value, "granted", &policy->min_sms, error);
}

void value_show_min_sms(const struct policy *policy, struct text *out)
{
	show_amount(policy->min_sms, "granted", out);
}

bool value_parse_sm_step(struct policy *policy, char *value, struct policy_error *error)
{
	policy->sm_step = 0;
	if (text_equal(value, "device"))
		return true;
	if (text_number(value, SMS_MAX, &policy->sm_step) && policy->sm_step)
		return true;
	return policy_fail(error, "use a number of SMs such as 2, or device");
}

void value_show_sm_step(const struct policy *policy, struct text *out)
{
	show_amount((struct policy_sms){.count = policy->sm_step}, "device", out);
}

static bool is_name(const char *name)
{
	for (const char *c = name; *c; c++)
		if (!text_is_word(*c) && *c != '-' && *c != '.')
			return false;
	return *name && strlen(name) < POLICY_NAME_MAX;
}

static bool is_digits(const char *string)
{
	return !string[strspn(string, "0123456789")];
}

static bool differs_from_earlier(const struct policy *policy, const struct policy_partition *added,
                                 struct policy_error *error)
{
	for (const struct policy_partition *other = policy->partitions; other < added; other++) {
		if (text_equal(other->name, added->name))
			return policy_fail(error, "%s appears twice; rename one", added->name);
		if (!policy_sms_given(other->sms) && !policy_sms_given(added->sms))
			return policy_fail(error, "both %s and %s take the rest; give one a size",
			                   other->name, added->name);
	}
	return true;
}

static bool add_partition(struct policy *policy, char *entry, struct policy_error *error)
{
	char *name = text_trim(strsep(&entry, ":"));

	if (!entry)
		return policy_fail(
			error,
			"use a table such as serve:32,train:rest, a number of equal partitions, or none");
	if (!is_name(name))
		return policy_fail(
			error, "a name has 1 to %d letters, digits, dots, dashes or underscores",
			POLICY_NAME_MAX - 1);
	if (is_digits(name) || text_equal(name, "auto") || text_equal(name, "rank") ||
	    text_equal(name, "none"))
		return policy_fail(
			error, "%s means something else in CUSHION_PARTITION; choose another name",
			name);
	if (policy->partition_count == POLICY_PARTITIONS_MAX)
		return policy_fail(error, "use at most %d partitions", POLICY_PARTITIONS_MAX);

	struct policy_partition *added = &policy->partitions[policy->partition_count++];

	snprintf(added->name, sizeof(added->name), "%s", name);
	if (!parse_amount(text_trim(entry), "rest", &added->sms, error))
		return policy_fail(error, "for %s, %s", name, error->message);
	return differs_from_earlier(policy, added, error);
}

static bool add_equal_partitions(struct policy *policy, const char *count,
                                 struct policy_error *error)
{
	if (!text_number(count, POLICY_PARTITIONS_MAX, &policy->partition_count) ||
	    !policy->partition_count)
		return policy_fail(error, "use 1 to %d partitions, or none", POLICY_PARTITIONS_MAX);
	for (unsigned i = 0; i < policy->partition_count; i++)
		snprintf(policy->partitions[i].name, POLICY_NAME_MAX, "%u", i);
	return true;
}

bool value_parse_partitions(struct policy *policy, char *value, struct policy_error *error)
{
	memset(policy->partitions, 0, sizeof(policy->partitions));
	policy->partition_count = 0;
	policy->partitions_are_equal = is_digits(value);
	if (policy->partitions_are_equal)
		return add_equal_partitions(policy, value, error);
	if (text_equal(value, "none"))
		return true;
	while (value && *value)
		if (!add_partition(policy, strsep(&value, ","), error))
			return false;
	return true;
}

void value_show_partitions(const struct policy *policy, struct text *out)
{
	if (policy->partitions_are_equal || !policy->partition_count) {
		show_amount((struct policy_sms){.count = policy->partition_count}, "none", out);
		return;
	}
	for (unsigned i = 0; i < policy->partition_count; i++) {
		text_add(out, "%s%s:", i ? "," : "", policy->partitions[i].name);
		show_amount(policy->partitions[i].sms, "rest", out);
	}
}

bool value_parse_partition(struct policy *policy, char *value, struct policy_error *error)
{
	if (!is_name(value))
		return policy_fail(
			error,
			"use one name from CUSHION_PARTITIONS, a number from 0, rank, or auto");
	snprintf(policy->partition_name, POLICY_NAME_MAX, "%s",
	         text_equal(value, "none") ? "" : value);
	return true;
}

void value_show_partition(const struct policy *policy, struct text *out)
{
	text_add(out, "%s", policy->partition_name[0] ? policy->partition_name : "none");
}
