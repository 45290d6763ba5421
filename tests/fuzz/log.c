/*
 * Whatever a log holds, only printable text comes out, and the scanner agrees with jansson.
 */
#include "tests/fuzz/fuzz.h"
#include "tools/cushion/command.h"
#include "tools/cushion/log/show.h"
#include "tools/cushion/log/summary.h"

#include <jansson.h>

/* Only options draw complaints from the parts that are linked here. */
bool complain(const char *format, ...)
{
	REQUIRE(!format);
	return false;
}

static bool show_in_each_form(const struct process *process, const struct line *line)
{
	summary_add(&FILTER_NONE, process, line);
	show_finding(process, line);
	return show_json(process, line);
}

static void read_log(const uint8_t *data, size_t size)
{
	struct reader reader = {.visit = show_in_each_form};
	FILE *terminal = stdout;
	int file = fuzz_file(data, size);
	char *output;
	size_t length;

	REQUIRE((stdout = open_memstream(&output, &length)));
	REQUIRE(reader_read(&reader, file));
	summary_report(&FILTER_NONE);
	fclose(stdout);
	stdout = terminal;
	/* JSON has no need to escape DEL, which terminals ignore. */
	REQUIRE(strlen(output) == length && fuzz_is_printable(output, "\n\x7f"));
	REQUIRE(reader.records <= reader.lines && reader.damaged <= reader.lines);
	free(output);
	close(file);
}

static void compare_with_jansson(const char *text, size_t length)
{
	json_t *record = json_loadb(text, length, JSON_REJECT_DUPLICATES, nullptr);
	const char *event = json_string_value(json_object_get(record, "event"));
	const char *message = json_string_value(json_object_get(record, "message"));
	char decoded[SHOW_TEXT_MAX];
	struct line line;

	/* The scanner does not decode names, and the library escapes no letter. */
	if (event && json_object_size(record) <= LINE_FIELDS_MAX && length < sizeof(decoded) &&
	    !memchr(text, '\0', length) && !memmem(text, length, "\\u006", 5) &&
	    !memmem(text, length, "\\u007", 5)) {
		REQUIRE(line_scan(&line, text, length));
		REQUIRE((size_t)line.count == json_object_size(record));
		span_text(line_get(&line, "message"), decoded, sizeof(decoded));
		REQUIRE(!message || !strcmp(message, decoded));
	}
	json_decref(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data, *end = text + size;

	read_log(data, size);
	for (const char *stop; (stop = memchr(text, '\n', end - text)); text = stop + 1)
		compare_with_jansson(text, stop - text);
	return 0;
}
