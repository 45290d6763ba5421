/*
 * Finds the fields of a record without decoding or copying them. That is many times faster than
 * building a JSON object, and most records are only looked at. It checks structure, not contents.
 */
#pragma once

#include <stddef.h>
#include <string.h>

#define LINE_FIELDS_MAX 128

/* A JSON value as it stands in the line, quotes and escapes included. Empty if there is none. */
struct span {
	const char *at;
	size_t length;
};

struct line {
	struct span whole;
	struct span event;
	int count;
	struct line_field {
		struct span name;
		struct span value;
	} fields[LINE_FIELDS_MAX];
};

/* Fails unless the text is one object with an `event`. */
bool line_scan(struct line *line, const char *text, size_t length);

/* Whether the span is this string, which must need no escapes. */
static inline bool span_is(struct span span, const char *string)
{
	size_t length = strlen(string);

	return span.length == length + 2 && *span.at == '"' && !memcmp(span.at + 1, string, length);
}

static inline struct span line_get(const struct line *line, const char *name)
{
	for (int i = 0; i < line->count; i++)
		if (span_is(line->fields[i].name, name))
			return line->fields[i].value;
	return (struct span){"", 0};
}

/* -1 unless the field is a number from 0 to `max`. */
double line_number(const struct line *line, const char *name, double max);

/* Seconds since 1970, or -1. */
double line_time(const struct line *line);

/*
 * Decodes a string, or an array of them joined by spaces, and returns `buffer`. Anything else gives
 * "". The text is cut to fit, and may hold any bytes.
 */
char *span_text(struct span span, char *buffer, size_t size);
