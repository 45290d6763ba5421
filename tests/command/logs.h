/*
 * Logs that a test writes itself. An apostrophe in their text stands for a double quote.
 */
#pragma once

#include "tests/command/shell.h"

/* Appends a line, and makes the file's folder if it must. */
[[gnu::format(printf, 2, 3)]] static inline void add_line(const char *path, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (char *quote = line; (quote = strchr(quote, '\''));)
		*quote = '"';
	if (strchr(path, '/'))
		mkdir(formatted("%.*s", (int)(strrchr(path, '/') - path), path), 0700);

	FILE *file = fopen(path, "ae");

	assert_true(file && fprintf(file, "%s\n", line) > 0);
	assert_true(file && fclose(file) == 0);
}

#define LOG "TZ=UTC0 cushion log "
