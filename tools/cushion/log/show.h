/*
 * Prints what logs hold. No control character of theirs reaches the terminal.
 */
#pragma once

#include "tools/cushion/log/reader.h"

/* Room for the longest text that the library writes. */
#define SHOW_TEXT_MAX (17 << 10)

struct phrase {
	char text[256];
};

[[gnu::format(printf, 1, 2)]] void show_line(const char *format, ...);

/* "1 process", "2 processes". */
struct phrase show_count(uint64_t count, const char *noun);

/* In local time. */
struct phrase show_time(double time);

/* "pid 12 on gpu3, rank 5 of job 77.0", or as much as is known. */
struct phrase show_process(const struct process *process);

/* A record on one line: a finding as text, or any as JSON, with the fields that name its process.
 */
void show_finding(const struct process *process, const struct line *line);
bool show_json(const struct process *process, const struct line *line);
