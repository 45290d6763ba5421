/*
 * cushion metrics: prints the tenants in Prometheus's text format.
 *
 * No label holds a command line, which may have secrets and would travel off the host.
 */
#include "shim/log/file.h"
#include "tools/cushion/log/reader.h"
#include "tools/cushion/roster.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct option options[] = {ROSTER_OPTIONS};

static const struct metric {
	const char *name;
	/* Its key in the roster. A row where that is null has no sample. */
	const char *key;
	const char *help;
	enum {
		PER_TENANT,
		PER_GPU
	} scope;
	/* For a text: the sample is 1 if it equals this, and otherwise 0. */
	const char *state;
} metrics[] = {
	{"start_time_seconds", "started", "When it first used CUDA", PER_TENANT, nullptr},
	{"hung", "health", "1 while one of its streams makes no progress", PER_TENANT, "hung"},
	{"faulted", "health", "1 once it has had a sticky error", PER_TENANT, "faulted"},
	{"findings_total", "findings", "Distinct findings in its log", PER_TENANT, nullptr},
	{"sms", "sms", "The SMs granted now", PER_GPU, nullptr},
	{"gpu_sms", "total_sms", "The SMs of the whole GPU", PER_GPU, nullptr},
	{"urgent", "priority", "1 if its priority is urgent", PER_GPU, "urgent"},
	{"background", "priority", "1 if its priority is background", PER_GPU, "background"},
	{"memory_used_bytes", "memory_used", "What it has allocated", PER_GPU, nullptr},
	{"memory_shared_bytes", "memory_shared", "The part of that on shared pages", PER_GPU,
         nullptr},
	{"memory_private_bytes", "memory_private", "The part that is its own", PER_GPU, nullptr},
	{"memory_cap_bytes", "memory_cap", "Its memory cap, if it has one", PER_GPU, nullptr},
	{"launches_total", "launches", "Kernel launches", PER_GPU, nullptr},
	{"graph_launches_total", "graph_launches", "Graph launches", PER_GPU, nullptr},
	{"held_seconds_total", "held_ms", "Time spent waiting for urgent tenants", PER_GPU,
         nullptr},
	{},
};

static json_int_t findings;

static bool count_finding(const struct process *, const struct line *line)
{
	findings += line_is_finding(line);
	return true;
}

/* Null if the log is out of reach, as another user's or another container's is. */
static json_t *count_findings(const char *path)
{
	struct reader reader = {.visit = count_finding, .is_following = true};
	struct stat status;

	if (!path || lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > 2 * LOG_FILE_MAX)
		return json_null();

	int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (file < 0)
		return json_null();
	findings = 0;

	bool is_log = reader_read(&reader, file) && reader.records;

	close(file);
	return is_log ? json_integer(findings) : json_null();
}

static const char *text_in_row(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key));
}

static bool starts_tenant(const json_t *rows, size_t index)
{
	return !index || !json_equal(json_object_get(json_array_get(rows, index), "tenant"),
	                             json_object_get(json_array_get(rows, index - 1), "tenant"));
}

static void print_label(char before, const json_t *row, const char *key)
{
	char buffer[TENANT_TEXT_MAX];
	struct text value = text_in(buffer, sizeof(buffer));

	text_add_printable(&value, text_in_row(row, key) ?: "");
	printf("%c%s=\"", before, key);
	for (const char *c = buffer; *c; c++)
		printf("%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	putchar('"');
}

static void print_sample(const struct metric *metric, const json_t *row)
{
	const json_t *value = json_object_get(row, metric->key);
	json_int_t number = json_integer_value(value);

	if (json_is_null(value))
		return;
	printf("cushion_%s", metric->name);
	print_label('{', row, "tenant");
	print_label(',', row, "host");
	if (metric->scope == PER_GPU) {
		print_label(',', row, "uuid");
		print_label(',', row, "partition");
	}
	if (metric->state)
		printf("} %d\n", !strcmp(json_string_value(value), metric->state));
	else if (strstr(metric->key, "_ms"))
		printf("} %lld.%03lld\n", number / 1000, number % 1000);
	else
		printf("} %lld\n", number);
}

static void print_heading(const char *name, const char *help)
{
	printf("# HELP cushion_%s %s.\n# TYPE cushion_%s %s\n", name, help, name,
	       strstr(name, "_total") ? "counter" : "gauge");
}

static void print_gauge(const char *name, const char *help, size_t value)
{
	print_heading(name, help);
	printf("cushion_%s %zu\n", name, value);
}

static void print_metrics(json_t *rows, size_t unreadable)
{
	size_t index, tenants = 0;
	json_t *row;

	json_array_foreach(rows, index, row)
	{
		if (!starts_tenant(rows, index))
			continue;
		json_object_set_new(row, "findings", count_findings(text_in_row(row, "log")));
		tenants++;
	}
	print_gauge("tenants", "Processes that use CUDA under Cushion", tenants);
	print_gauge("unreadable_tenants",
	            "Records that are damaged, of another version, or private", unreadable);
	for (const struct metric *metric = metrics; metric->name; metric++) {
		print_heading(metric->name, metric->help);
		json_array_foreach(rows, index, row)
		{
			if (metric->scope == PER_GPU || starts_tenant(rows, index))
				print_sample(metric, row);
		}
	}
}

int metrics_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	size_t unreadable;

	if (roster_option(argc, argv, options, &flags) != -1)
		return EXIT_USAGE;
	if (!flags_are_all(argc, argv))
		return EXIT_USAGE;

	json_t *rows = roster_read(&flags, &unreadable);

	if (!rows)
		return EXIT_FAILURE;
	print_metrics(rows, unreadable);
	json_decref(rows);
	return finish_output(EXIT_SUCCESS);
}
