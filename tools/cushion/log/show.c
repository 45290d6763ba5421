#include "tools/cushion/log/show.h"

#include "policy/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <time.h>

/* The seconds since 1970, and six decimals. */
#define TIME_DIGITS 16

void show_line(const char *format, ...)
{
	static char raw[2 * SHOW_TEXT_MAX], buffer[4 * sizeof(raw)];
	struct text printable = text_in(buffer, sizeof(buffer));
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_add_printable(&printable, raw);
	puts(buffer);
}

struct phrase show_count(uint64_t count, const char *noun)
{
	const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 " %s%s", count, noun,
	         count == 1 ? "" : plural);
	return phrase;
}

struct phrase show_time(double time)
{
	struct phrase phrase = {"an unknown time"};
	struct tm parts;

	if (time >= 0 && localtime_r(&(time_t){(time_t)time}, &parts))
		strftime(phrase.text, sizeof(phrase.text), "%F %T", &parts);
	return phrase;
}

struct phrase show_process(const struct process *process)
{
	struct phrase phrase;
	struct text text = text_in(phrase.text, sizeof(phrase.text));

	if (process->pid < 0)
		return (struct phrase){"an unknown process"};
	text_add(&text, "pid %d", process->pid);
	if (process->host[0])
		text_add(&text, " on %s", process->host);
	if (process->rank >= 0)
		text_add(&text, ", rank %d", process->rank);
	if (process->job[0])
		text_add(&text, "%s job %s", process->rank >= 0 ? " of" : ",", process->job);
	return phrase;
}

void show_finding(const struct process *process, const struct line *line)
{
	char event[POLICY_NAME_MAX], message[SHOW_TEXT_MAX];

	show_line("%s  %s  %s: %s", show_time(line_time(line)).text, show_process(process).text,
	          span_text(line->event, event, sizeof(event)),
	          span_text(line_get(line, "message"), message, sizeof(message)));
}

static void add_if_known(json_t *record, const char *key, bool is_known, json_t *value)
{
	if (is_known && !json_object_get(record, key))
		json_object_set(record, key, value);
	json_decref(value);
}

bool show_json(const struct process *process, const struct line *line)
{
	json_t *record = json_loadb(line->whole.at, line->whole.length, 0, nullptr);

	if (!record)
		return false;
	add_if_known(record, "pid", process->pid >= 0, json_integer(process->pid));
	add_if_known(record, "host", process->host[0], json_string(process->host));
	add_if_known(record, "job", process->job[0], json_string(process->job));
	add_if_known(record, "rank", process->rank >= 0, json_integer(process->rank));
	json_dumpf(record, stdout,
	           JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(TIME_DIGITS));
	putchar('\n');
	json_decref(record);
	return true;
}
