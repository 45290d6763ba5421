#include "tools/cushion/log/line.h"

#include "policy/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/param.h>

/* The year 5138. */
#define TIME_MAX 1e11

/* Each of the skip functions returns what follows, or null if the thing does not end. */

static const char *skip_string(const char *at, const char *end)
{
	while ((at = memchr(at + 1, '"', end - at - 1))) {
		const char *before = at - 1;

		while (*before == '\\')
			before--;
		if ((at - before) % 2)
			return at + 1;
	}
	return nullptr;
}

static const char *skip_brackets(const char *at, const char *end)
{
	for (size_t depth = 0; at && at < end;) {
		char c = *at;

		at = c == '"' ? skip_string(at, end) : at + 1;
		if (c == '{' || c == '[')
			depth++;
		else if ((c == '}' || c == ']') && !--depth)
			return at;
	}
	return nullptr;
}

static const char *skip_value(const char *at, const char *end)
{
	const char *start = at;

	if (*at == '"')
		return skip_string(at, end);
	if (*at == '{' || *at == '[')
		return skip_brackets(at, end);
	while (at < end && (text_is_word(*at) || *at == '.' || *at == '-' || *at == '+'))
		at++;
	return at > start ? at : nullptr;
}

static bool take_spaces(const char **at, const char *end)
{
	while (*at < end && (**at == ' ' || **at == '\t' || **at == '\r'))
		++*at;
	return *at < end;
}

static bool take_mark(const char **at, const char *end, char mark)
{
	if (!take_spaces(at, end) || **at != mark)
		return false;
	++*at;
	return true;
}

static bool take_value(const char **at, const char *end, struct span *span)
{
	const char *after = take_spaces(at, end) ? skip_value(*at, end) : nullptr;

	if (!after)
		return false;
	*span = (struct span){*at, after - *at};
	*at = after;
	return true;
}

bool line_scan(struct line *line, const char *text, size_t length)
{
	const char *at = text, *end = text + length;

	line->whole = (struct span){text, length};
	line->count = 0;
	if (!take_mark(&at, end, '{'))
		return false;
	do {
		struct line_field *field = &line->fields[line->count];

		if (line->count++ == LINE_FIELDS_MAX || !take_value(&at, end, &field->name) ||
		    !take_mark(&at, end, ':') || !take_value(&at, end, &field->value))
			return false;
	} while (take_mark(&at, end, ','));
	line->event = line_get(line, "event");
	return take_mark(&at, end, '}') && !take_spaces(&at, end) && *line->event.at == '"';
}

/* strtod cannot leave the line, which ends with a brace. */
double line_number(const struct line *line, const char *name, double max)
{
	struct span span = line_get(line, name);
	double number = text_is_digit(*span.at) ? strtod(span.at, nullptr) : -1;

	return number <= max ? number : -1;
}

double line_time(const struct line *line)
{
	return line_number(line, "time", TIME_MAX);
}

static void add_bytes(struct text *text, const char *bytes, size_t length)
{
	length = MIN(length, text->size - 1 - text->length);
	memcpy(text->data + text->length, bytes, length);
	text->data[text->length += length] = '\0';
}

/* A string that does not decode is damaged, and is shown as it stands. */
static void add_string(struct text *text, struct span span)
{
	json_t *decoded = memchr(span.at, '\\', span.length)
	                          ? json_loadb(span.at, span.length, JSON_DECODE_ANY, nullptr)
	                          : nullptr;

	if (decoded)
		add_bytes(text, json_string_value(decoded), json_string_length(decoded));
	else
		add_bytes(text, span.at + 1, span.length - 2);
	json_decref(decoded);
}

char *span_text(struct span span, char *buffer, size_t size)
{
	struct text text = text_in(buffer, size);
	const char *at = span.at, *end = at + span.length;
	struct span word;

	take_mark(&at, end, '[');
	while (text.length + 1 < size && take_value(&at, end, &word) && *word.at == '"') {
		add_string(&text, word);
		if (take_mark(&at, end, ','))
			add_bytes(&text, " ", 1);
	}
	return buffer;
}
