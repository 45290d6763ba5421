/*
 * The JSON Lines log, and the one line on stderr that goes with a finding.
 *
 * No failure to write stops the program, and errno is left as it was.
 *
 * Threads: every function may be called from any thread.
 * Fork:    the child has no log until it calls log_open.
 */
#pragma once

#include "policy/policy.h"

#include <stdint.h>

/* A list of fields ends with a null key. A null text leaves its field out. */
struct log_field {
	const char *key;
	const char *text;
	long long number;
	bool is_number;
};

#define LOG_TEXT(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value)                                                                    \
	((struct log_field){.key = (name), .number = (long long)(value), .is_number = true})
#define LOG_FIELDS(...) ((const struct log_field[]){__VA_ARGS__, {}})

/* Creates the file and writes the `start` record, with one list of fields per GPU. */
void log_open(const struct policy *policy, int driver_version, const struct log_field *const gpus[],
              int gpu_count);

/* A record of something normal. It prints nothing. */
void log_event(const char *event, const struct log_field *fields);

/*
 * Counts one occurrence of a finding, and says whether it is the first for this event and key.
 * Only then does the caller gather the details for log_finding. `event` must be a literal.
 */
bool log_first(const char *event, uint64_t key);

/* Writes the record with its `message`, and prints the message. */
[[gnu::format(printf, 4, 5)]] void log_finding(const char *event, uint64_t key,
                                               const struct log_field *fields, const char *format,
                                               ...);

/* Before _exit: writes the counts, and flushes the program's stdout unless it is in use. */
void log_close(void);

/* Ends the program with status 125, for a limit that cannot be applied. Needs no open log. */
[[noreturn, gnu::format(printf, 1, 2)]] void log_stop(const char *format, ...);
