#include "shim/log/log.h"

#include "policy/text.h"
#include "shim/log/console.h"
#include "shim/log/file.h"
#include "shim/log/quiet.h"
#include "shim/log/record.h"
#include "shim/log/start.h"
#include "shim/log/tally.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define MESSAGE_MAX 4096
#define KEY_SIZE sizeof("0x0123456789abcdef")

/* The process that opened the log. It keeps the exit of every other process free of work. */
static _Atomic pid_t log_owner;

/* Returns false for the record that finds the log full. */
static bool try_record(const char *event, const struct log_field *fields,
                       const struct log_field *more, bool past_cap)
{
	struct record record;

	if (!record_begin(&record, event))
		return true;
	record_fields(&record, fields);
	record_fields(&record, more);

	char *line = record_finish(&record);
	bool fits = !line || log_file_append(line, past_cap);

	free(line);
	return fits;
}

static void write_record(const char *event, const struct log_field *fields,
                         const struct log_field *more)
{
	if (!try_record(event, fields, more, false))
		try_record("log_full", LOG_FIELDS(LOG_NUMBER("limit", LOG_FILE_MAX)), nullptr,
		           true);
}

/* Closing records are few and matter most, so they may pass the size cap. */
static void write_closing(const char *event, const struct log_field *fields)
{
	try_record(event, fields, nullptr, true);
}

/* As text, because many JSON readers round numbers above 2^53. */
static const char *show_key(uint64_t key, char buffer[KEY_SIZE])
{
	snprintf(buffer, KEY_SIZE, "0x%" PRIx64, key);
	return buffer;
}

static void write_repeats(const char *event, uint64_t key, uint64_t count)
{
	char buffer[KEY_SIZE];

	if (count > 1)
		write_closing("repeats", LOG_FIELDS(LOG_TEXT("of", event),
		                                    LOG_TEXT("key", show_key(key, buffer)),
		                                    LOG_NUMBER("count", count)));
}

[[gnu::destructor]] static void write_counts(void)
{
	pid_t owner = log_owner;
	struct quiet quiet;

	if (!owner || owner != getpid() || !atomic_exchange(&log_owner, 0))
		return;
	quiet_enter(&quiet);
	tally_visit(write_repeats);
	if (tally_dropped())
		write_closing("dropped", LOG_FIELDS(LOG_NUMBER("count", tally_dropped())));
	quiet_leave(&quiet);
}

static void forget_parent(void)
{
	log_owner = 0;
	log_file_forget();
	tally_forget();
	console_forget();
}

static void watch_forks(void)
{
	pthread_atfork(nullptr, nullptr, forget_parent);
}

static void enter(struct quiet *quiet)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	quiet_enter(quiet);
	pthread_once(&once, watch_forks);
}

void log_open(const struct policy *policy, int driver_version, const struct log_field *const gpus[],
              int gpu_count)
{
	struct policy_error error;
	struct quiet quiet;

	enter(&quiet);

	char *line = log_start_line(policy, driver_version, gpus, gpu_count);

	if (line && log_file_create(policy, line, &error)) {
		log_owner = getpid();
	} else if (line && policy->origins[POLICY_KEY_LOG_DIR].source != POLICY_FROM_DEFAULT) {
		/* Whoever named a folder expects a log there. */
		policy_fail(&error, "running without a log: %s", error.message);
		console_print(error.message);
	}
	free(line);
	quiet_leave(&quiet);
}

void log_event(const char *event, const struct log_field *fields)
{
	struct quiet quiet;

	enter(&quiet);
	write_record(event, fields, nullptr);
	quiet_leave(&quiet);
}

bool log_first(const char *event, uint64_t key)
{
	return tally_add(event, key);
}

void log_finding(const char *event, uint64_t key, const struct log_field *fields,
                 const char *format, ...)
{
	char message[MESSAGE_MAX], buffer[KEY_SIZE];
	struct quiet quiet;
	va_list arguments;

	enter(&quiet);
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	write_record(
		event, fields,
		LOG_FIELDS(LOG_TEXT("key", show_key(key, buffer)), LOG_TEXT("message", message)));
	console_print_finding(message);
	quiet_leave(&quiet);
}

void log_close(void)
{
	write_counts();
	if (ftrylockfile(stdout) == 0)
		fflush(stdout);
}

void log_stop(const char *format, ...)
{
	char message[MESSAGE_MAX];
	struct quiet quiet;
	va_list arguments;

	enter(&quiet);
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_close();
	write_closing("stop", LOG_FIELDS(LOG_TEXT("message", message)));
	console_print(message);
	/* Exit handlers would call CUDA, and this thread is inside a CUDA call. */
	_exit(POLICY_EXIT_STATUS);
}
