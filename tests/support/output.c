/* Reads what a case has written. The log is searched as text: a record is a line. */
#include "tests/support/case.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOG_PATTERN CASE_LOG_FOLDER "/*.jsonl"

char *case_read(const char *pattern)
{
	char *path = case_format("%s/%s", getenv(CASE_FOLDER_VARIABLE), pattern);
	glob_t found = {};
	size_t size;
	char *text;
	FILE *joined = open_memstream(&text, &size);

	EXPECT(joined);
	glob(path, 0, nullptr, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "r");

		EXPECT(file);
		for (int byte; (byte = getc(file)) != EOF;)
			putc(byte, joined);
		fclose(file);
	}
	fclose(joined);
	globfree(&found);
	free(path);
	return text;
}

/* Where the value of `key` starts in a record, or null. */
static const char *value_of(const char *record, const char *key)
{
	char *label = case_format("\"%s\":", key);
	const char *value = strstr(record, label);

	if (value)
		value += strlen(label) + strspn(value + strlen(label), " ");
	free(label);
	return value;
}

static bool is_event(const char *record, const char *event)
{
	const char *value = event ? value_of(record, "event") : nullptr;

	return !event || (value && !strncmp(value + 1, event, strlen(event)) &&
	                  value[1 + strlen(event)] == '"');
}

static unsigned count_lines(const char *pattern, const char *event, const char *text)
{
	char *all = case_read(pattern), *rest = all;
	unsigned count = 0;

	for (char *line; (line = strsep(&rest, "\n"));)
		count += *line && is_event(line, event) && (!text || strstr(line, text));
	free(all);
	return count;
}

unsigned log_count(const char *event, const char *text)
{
	return count_lines(LOG_PATTERN, event, text);
}

unsigned stderr_count(const char *text)
{
	return count_lines(CASE_ERRORS, nullptr, text);
}

/* The rest of the record, from the value on. It is valid until the next call. */
static char *log_value(const char *event, const char *key)
{
	static char *all;

	free(all);
	all = case_read(LOG_PATTERN);
	for (char *rest = all, *line; (line = strsep(&rest, "\n"));) {
		if (!is_event(line, event))
			continue;
		if (!value_of(line, key))
			FAIL("the first %s record has no %s", event, key);
		return (char *)value_of(line, key);
	}
	FAIL("the log has no %s record", event);
}

long long log_number(const char *event, const char *key)
{
	char *value = log_value(event, key), *end;
	long long number = strtoll(value, &end, 10);

	if (end == value)
		FAIL("%s of %s is not a number: %s", key, event, value);
	return number;
}

const char *log_text(const char *event, const char *key)
{
	char *value = log_value(event, key), *end = value + 1;

	if (*value != '"')
		FAIL("%s of %s is not a string: %s", key, event, value);
	while (*end && *end != '"')
		end += end[0] == '\\' && end[1] ? 2 : 1;
	*end = '\0';
	return value + 1;
}

void test_write_file(const char *name, const char *text)
{
	FILE *file = fopen(name, "w");

	EXPECT(file && fputs(text, file) >= 0 && !fclose(file));
}
