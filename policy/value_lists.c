/*
 * Priority and memory: one value for everybody, or one per partition.
 *
 * The table may come from another source, so relations.c checks the names once all are read.
 */
#include "policy/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define UNITS "kmgt"
#define SIZE_KIB_MAX UINT_MAX
#define SIZE_DECIMALS_MAX 6

typedef bool entry_parser(char *value, struct policy_entry *entry, struct policy_error *error);
typedef void entry_printer(const struct policy_entry *entry, struct text *out);

static const char *const priority_words[] = {
	[POLICY_PRIORITY_NORMAL] = "normal",
	[POLICY_PRIORITY_URGENT] = "urgent",
	[POLICY_PRIORITY_BACKGROUND] = "background",
	nullptr,
};

static bool add_entry(struct policy_list *list, char *text, entry_parser *parse,
                      struct policy_error *error)
{
	bool is_named = strchr(text, ':');
	const char *name = is_named ? text_trim(strsep(&text, ":")) : "";

	if (list->count == POLICY_PARTITIONS_MAX)
		return policy_fail(error, "use at most %d entries", POLICY_PARTITIONS_MAX);
	if (is_named && (!*name || strlen(name) >= POLICY_NAME_MAX))
		return policy_fail(error, "put a partition's name in front of the colon");
	for (unsigned i = 0; i < list->count && !is_named; i++)
		if (!list->entries[i].partition[0])
			return policy_fail(error, "only one entry may lack a partition's name");

	struct policy_entry *entry = &list->entries[list->count++];

	snprintf(entry->partition, sizeof(entry->partition), "%s", name);
	return parse(text_trim(text), entry, error);
}

static bool parse_list(struct policy_list *list, char *value, entry_parser *parse,
                       struct policy_error *error)
{
	memset(list, 0, sizeof(*list));
	while (value && *value)
		if (!add_entry(list, strsep(&value, ","), parse, error))
			return false;
	return true;
}

static void show_list(const struct policy_list *list, entry_printer *print, struct text *out)
{
	for (unsigned i = 0; i < MAX(list->count, 1); i++) {
		const struct policy_entry *entry = &list->entries[i];

		text_add(out, "%s%s%s", i ? "," : "", entry->partition,
		         entry->partition[0] ? ":" : "");
		print(entry, out);
	}
}

bool value_names_partition(const struct policy *policy, const char *name, unsigned index)
{
	unsigned number;

	if (index >= policy->partition_count)
		return false;
	if (text_number(name, POLICY_PARTITIONS_MAX, &number))
		return number == index;
	return text_equal(name, policy->partitions[index].name);
}

static const struct policy_entry *entry_for(const struct policy *policy,
                                            const struct policy_list *list, int index)
{
	static const struct policy_entry nothing;
	const struct policy_entry *unnamed = &nothing;

	for (const struct policy_entry *entry = list->entries; entry < list->entries + list->count;
	     entry++) {
		if (!entry->partition[0])
			unnamed = entry;
		else if (value_names_partition(policy, entry->partition, index))
			return entry;
	}
	return unnamed;
}

static bool parse_priority(char *value, struct policy_entry *entry, struct policy_error *error)
{
	unsigned index;
	bool known = value_word(value, priority_words, &index, error);

	entry->number = known ? index : POLICY_PRIORITY_NORMAL;
	return known;
}

static void print_priority(const struct policy_entry *entry, struct text *out)
{
	text_add(out, "%s", priority_words[entry->number]);
}

bool value_parse_priority(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_list(&policy->priority, value, parse_priority, error);
}

void value_show_priority(const struct policy *policy, struct text *out)
{
	show_list(&policy->priority, print_priority, out);
}

enum policy_priority policy_priority_in(const struct policy *policy, int partition_index)
{
	return entry_for(policy, &policy->priority, partition_index)->number;
}

const char *policy_priority_name(enum policy_priority priority)
{
	return priority_words[priority];
}

/* In KiB, or 0 if it is no unit. */
static uint64_t size_of_unit(const char *unit)
{
	const char *letter = *unit ? strchr(UNITS, text_lower(*unit++)) : nullptr;

	unit += text_lower(*unit) == 'i';
	unit += text_lower(*unit) == 'b';
	return letter && !*unit ? UINT64_C(1) << 10 * (letter - UNITS) : 0;
}

/* Sizes are whole KiB, so that each can be shown exactly. */
static bool parse_size(char *value, uint64_t *bytes)
{
	char *end = value + strspn(value, "0123456789."), *decimals = value;
	uint64_t unit = size_of_unit(end + strspn(end, " ")), scale = 1;
	unsigned whole, fraction = 0;

	*end = '\0';
	if (!text_number(strsep(&decimals, "."), SIZE_KIB_MAX, &whole))
		return false;
	if (decimals &&
	    (strlen(decimals) > SIZE_DECIMALS_MAX || !text_number(decimals, UINT_MAX, &fraction)))
		return false;
	for (; decimals && *decimals; decimals++)
		scale *= 10;

	uint64_t kib = whole * unit + fraction * unit / scale;

	*bytes = kib << 10;
	return kib && kib <= SIZE_KIB_MAX;
}

static bool parse_memory(char *value, struct policy_entry *entry, struct policy_error *error)
{
	char *percent = strchr(value, '%');
	bool is_share = percent && !percent[1];

	if (text_equal(value, "all"))
		return true;
	if (is_share)
		*percent = '\0';
	if (is_share ? value_share(text_trim(value), &entry->share)
	             : parse_size(value, &entry->number))
		return true;
	return policy_fail(
		error,
		"use a size with a unit such as 8G or 512M, a share up to 100%% such as 25%%, or all");
}

static void print_size(uint64_t bytes, struct text *out)
{
	const char *unit = "KMGT";
	uint64_t number = bytes >> 10;

	for (; unit[1] && number % 1024 == 0; unit++)
		number >>= 10;
	text_add(out, "%" PRIu64 "%c", number, *unit);
}

static void print_memory(const struct policy_entry *entry, struct text *out)
{
	if (entry->share)
		value_show_share(entry->share, out);
	else if (entry->number)
		print_size(entry->number, out);
	else
		text_add(out, "all");
}

bool value_parse_memory(struct policy *policy, char *value, struct policy_error *error)
{
	return parse_list(&policy->memory, value, parse_memory, error);
}

void value_show_memory(const struct policy *policy, struct text *out)
{
	show_list(&policy->memory, print_memory, out);
}

const struct policy_entry *policy_memory_entry(const struct policy *policy, int partition_index)
{
	return entry_for(policy, &policy->memory, partition_index);
}

uint64_t policy_entry_bytes(const struct policy_entry *entry, uint64_t gpu_bytes)
{
	if (entry->share)
		return howmany(gpu_bytes * entry->share, POLICY_SHARE_WHOLE);
	return MIN(entry->number, gpu_bytes);
}

uint64_t policy_memory_in(const struct policy *policy, int partition_index, uint64_t gpu_bytes)
{
	return policy_entry_bytes(policy_memory_entry(policy, partition_index), gpu_bytes);
}

bool policy_memory_is_by_partition(const struct policy *policy)
{
	return policy->memory.count > 1 || policy->memory.entries[0].partition[0];
}

bool policy_limits_memory(const struct policy *policy)
{
	for (unsigned i = 0; i < policy->memory.count; i++)
		if (policy->memory.entries[i].number || policy->memory.entries[i].share)
			return true;
	return false;
}
