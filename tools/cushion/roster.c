#include "tools/cushion/roster.h"

#include <stdlib.h>
#include <sys/param.h>

int roster_option(int argc, char **argv, const struct option *options, struct policy_flags *flags)
{
	int option;

	while ((option = getopt_long(argc, argv, ":f:h", options, nullptr)) == 'f' || option == 'r')
		flags->values[option == 'f' ? POLICY_KEY_POLICY : POLICY_KEY_RUN_DIR] = optarg;
	if (option == 'h')
		exit(help_print(argv[0]));
	if (option == ':')
		complain("%s needs a value; see cushion %s --help", argv[optind - 1], argv[0]);
	if (option == '?')
		flags_complain_of_unknown(
			argv[0], optopt > ' ' ? (char[]){'-', (char)optopt, 0} : argv[optind - 1],
			options);
	return option == ':' ? '?' : option;
}

static struct policy policy;

const char *roster_folder(void)
{
	return policy.run_dir;
}

const struct policy *roster_policy(struct policy_flags *flags)
{
	flags->partition_is_optional = true;
	/* This would leave the named folder unread. */
	flags->values[POLICY_KEY_DISABLE] = "0";
	return load_policy(&policy, flags) ? &policy : nullptr;
}

int roster_open(struct policy_flags *flags)
{
	struct policy_error error;

	if (!roster_policy(flags))
		return -1;

	int folder = policy_open_run_dir(&policy, &error);

	if (folder < 0)
		complain("%s", error.message);
	return folder;
}

/* JSON holds only UTF-8, so other text is given as a terminal would get it. */
json_t *roster_text(const char *text)
{
	char buffer[4 * PATH_MAX];
	struct text printable = text_in(buffer, sizeof(buffer));

	if (!*text)
		return nullptr;
	text_add_printable(&printable, text);
	return json_string(text) ?: json_string(printable.data);
}

static json_t *text_or_null(const char *text)
{
	return roster_text(text) ?: json_null();
}

static json_t *number(uint64_t value)
{
	return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value);
}

const char *roster_health(const struct tenant_record *record)
{
	if (record->health & TENANT_FAULTED)
		return "faulted";
	return record->health & TENANT_HUNG ? "hung" : "ok";
}

static json_t *describe_gpu(const struct tenant_gpu *gpu)
{
	json_t *row = json_object();
	/* Whole pages are shared, and the last of an allocation may be partly unused. */
	uint64_t shared = MIN(gpu->memory_shared, gpu->memory_used);

	json_object_set_new(row, "gpu", number(gpu->ordinal));
	json_object_set_new(row, "uuid", text_or_null(gpu->uuid));
	json_object_set_new(row, "partition", text_or_null(gpu->partition));
	json_object_set_new(row, "sms", number(gpu->sms));
	json_object_set_new(row, "total_sms", number(gpu->total_sms));
	json_object_set_new(row, "priority", json_string(policy_priority_name(gpu->priority)));
	json_object_set_new(row, "memory_used", number(gpu->memory_used));
	json_object_set_new(row, "memory_shared", number(shared));
	json_object_set_new(row, "memory_private", number(gpu->memory_used - shared));
	json_object_set_new(row, "memory_cap",
	                    gpu->memory_cap ? number(gpu->memory_cap) : json_null());
	json_object_set_new(row, "launches", number(gpu->launches));
	json_object_set_new(row, "graph_launches", number(gpu->graph_launches));
	json_object_set_new(row, "launch_rate", number(gpu->launch_rate));
	json_object_set_new(row, "held_ms", number(gpu->held_ns / 1000000));
	return row;
}

static json_t *describe(const struct tenant *tenant, unsigned index)
{
	const struct tenant_record *record = &tenant->record;
	json_t *row = json_object(), *gpu = describe_gpu(&record->gpus[index]), *value;
	const char *key;

	json_object_set_new(row, "tenant", text_or_null(tenant->label));
	json_object_set_new(row, "pid", number(record->pid));
	json_object_foreach(gpu, key, value)
		json_object_set(row, key, index < record->gpu_count ? value : json_null());
	json_decref(gpu);
	json_object_set_new(row, "health", json_string(roster_health(record)));
	json_object_set_new(row, "uid", number(record->uid));
	json_object_set_new(row, "host", text_or_null(record->host));
	json_object_set_new(row, "started", number(record->started));
	json_object_set_new(row, "log", text_or_null(record->log));
	json_object_set_new(row, "command", text_or_null(record->command));
	return row;
}

json_t *roster_blank_row(void)
{
	static const struct tenant nobody;

	return describe(&nobody, 0);
}

json_t *roster_rows(int folder, size_t *unreadable)
{
	struct policy_error error;
	struct tenant_list list;

	if (!tenants_list(folder, &list, &error)) {
		complain("%s", error.message);
		return nullptr;
	}

	json_t *rows = json_array();

	for (struct tenant *tenant = list.tenants; tenant < list.tenants + list.count; tenant++)
		for (unsigned i = 0; !i || i < tenant->record.gpu_count; i++)
			json_array_append_new(rows, describe(tenant, i));
	*unreadable = list.unreadable;
	free(list.tenants);
	return rows;
}

json_t *roster_read(struct policy_flags *flags, size_t *unreadable)
{
	int folder = roster_open(flags);

	return folder < 0 ? nullptr : roster_rows(folder, unreadable);
}
