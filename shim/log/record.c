#include "shim/log/record.h"

#include "policy/text.h"

#include <stdlib.h>
#include <time.h>

/* No single text may use up the log. */
#define TEXT_MAX (16 << 10)

/* Writes the character at `text` and returns its length. */
static size_t write_character(FILE *out, const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = text_printable_length(text);

	if (length) {
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		fwrite(text, 1, length, out);
		return length;
	}
	if (bytes[0] == 0xc2 && (bytes[1] & 0xc0) == 0x80) {
		fprintf(out, "\\u%04x", bytes[1]);
		return 2;
	}
	fprintf(out, "\\u%04x", bytes[0] < 0x80 ? bytes[0] : 0xfffd);
	return 1;
}

static void write_string(FILE *out, const char *text)
{
	size_t at = 0;

	fputc('"', out);
	while (text[at] && at < TEXT_MAX)
		at += write_character(out, text + at);
	fputs(text[at] ? "...\"" : "\"", out);
}

static void start_value(struct record *record, const char *key)
{
	if (record->needs_comma)
		fputc(',', record->out);
	record->needs_comma = true;
	if (key) {
		write_string(record->out, key);
		fputc(':', record->out);
	}
}

bool record_begin(struct record *record, const char *event)
{
	*record = (struct record){};
	record->out = open_memstream(&record->data, &record->length);
	if (!record->out)
		return false;
	record_open(record, nullptr, '{');
	record_text(record, "event", event);
	return true;
}

void record_text(struct record *record, const char *key, const char *text)
{
	if (!text)
		return;
	start_value(record, key);
	write_string(record->out, text);
}

void record_number(struct record *record, const char *key, long long number)
{
	start_value(record, key);
	fprintf(record->out, "%lld", number);
}

void record_fields(struct record *record, const struct log_field *fields)
{
	for (; fields && fields->key; fields++)
		if (fields->is_number)
			record_number(record, fields->key, fields->number);
		else
			record_text(record, fields->key, fields->text);
}

void record_open(struct record *record, const char *key, char bracket)
{
	start_value(record, key);
	fputc(bracket, record->out);
	record->needs_comma = false;
}

void record_close(struct record *record, char bracket)
{
	fputc(bracket, record->out);
	record->needs_comma = true;
}

char *record_finish(struct record *record)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	start_value(record, "time");
	/* Not %f, whose decimal point follows the program's locale. */
	fprintf(record->out, "%lld.%06ld}\n", (long long)now.tv_sec, now.tv_nsec / 1000);

	bool failed = ferror(record->out);

	if (fclose(record->out) == 0 && !failed)
		return record->data;
	free(record->data);
	return nullptr;
}
