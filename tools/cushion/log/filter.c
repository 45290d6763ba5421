#include "tools/cushion/log/filter.h"

#include "tools/cushion/command.h"

#include <jansson.h>
#include <stdlib.h>
#include <time.h>

static bool set_number(int *number, const char *name, const char *value)
{
	unsigned parsed;

	if (!text_number(value, INT_MAX, &parsed))
		return complain("bad value \"%s\" for --%s; use a number", value, name);
	*number = (int)parsed;
	return true;
}

static bool set_since(struct filter *filter, const char *value)
{
	static const char units[] = "smhd";
	static const int seconds[] = {1, 60, 60 * 60, 24 * 60 * 60};
	char *unit;
	double amount = strtod(value, &unit);

	if (!text_is_digit(*value) || strlen(unit) != 1 || !strchr(units, *unit))
		return complain(
			"bad value \"%s\" for --since; use an age such as 90s, 15m, 2h or 7d",
			value);
	filter->since = (double)time(nullptr) - amount * seconds[strchr(units, *unit) - units];
	return true;
}

/* Escaping the text once spares decoding every record. */
static bool set_text(struct filter *filter, const char *value)
{
	json_t *string = json_string(value);
	char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	json_decref(string);
	if (!quoted)
		return complain("bad value \"%s\" for --grep; use UTF-8", value);
	free(filter->text);
	filter->text = strndup(quoted + 1, strlen(quoted) - 2);
	free(quoted);
	return true;
}

bool filter_set(struct filter *filter, const char *name, const char *value)
{
	if (!strcmp(name, "pid"))
		return set_number(&filter->pid, name, value);
	if (!strcmp(name, "rank"))
		return set_number(&filter->rank, name, value);
	if (!strcmp(name, "since"))
		return set_since(filter, value);
	if (!strcmp(name, "grep"))
		return set_text(filter, value);
	if (!strcmp(name, "job"))
		filter->job = value;
	else if (!strcmp(name, "host"))
		filter->host = value;
	else
		filter->event = value;
	return true;
}

/* A job stands for its steps, and a short host name for the full one. */
static bool names(const char *wanted, const char *name)
{
	size_t length = wanted ? strlen(wanted) : 0;

	return !wanted || (!strncmp(wanted, name, length) && strchr(".", name[length]));
}

bool filter_passes(const struct filter *filter, const struct process *process,
                   const struct line *line)
{
	return names(filter->job, process->job) && names(filter->host, process->host) &&
	       (filter->pid < 0 || filter->pid == process->pid) &&
	       (filter->rank < 0 || filter->rank == process->rank) &&
	       (!filter->event || span_is(line->event, filter->event)) &&
	       (filter->since < 0 || line_time(line) >= filter->since) &&
	       (!filter->text ||
	        memmem(line->whole.at, line->whole.length, filter->text, strlen(filter->text)));
}

bool filter_is_narrow(const struct filter *filter)
{
	return filter->host || filter->pid >= 0 || filter->rank >= 0 || filter->event ||
	       filter->text;
}

bool filter_is_set(const struct filter *filter)
{
	return filter_is_narrow(filter) || filter->job || filter->since >= 0;
}
