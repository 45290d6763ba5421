#include "shim/log/console.h"
#include "shim/log/file.h"
#include "shim/log/tally.h"
#include "tests/unit/logging.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>

#define THREADS 8
#define REPEATS 10000

static void report(uint64_t key)
{
	if (log_first("finding", key))
		log_finding("finding", key, LOG_FIELDS(LOG_NUMBER("gpu", -1)), "number %d",
		            (int)key);
}

static void healthy(void)
{
	log_event("partition", LOG_FIELDS(LOG_NUMBER("sms", 32), LOG_TEXT("name", nullptr)));
}

TEST(the_first_record_describes_the_run)
{
	const char *sms, *origin, *program, *host;
	int version, pid, granted;

	assert_int_equal(run_logged(healthy), 0);
	assert_int_equal(json_unpack(json_array_get(records("start"), 0),
	                             "{s:i, s:i, s:s, s:[s], s:{s:{s:s, s:s}}, s:[{s:i}]}",
	                             "version", &version, "pid", &pid, "host", &host, "command",
	                             &program, "policy", "CUSHION_SMS", "value", &sms, "origin",
	                             &origin, "gpus", "granted", &granted),
	                 0);
	assert_int_equal(version, 1);
	assert_contains(first_log(), formatted("-%d-", pid));
	assert_string_equal(program, program_invocation_name);
	assert_string_equal(sms, "32");
	assert_string_equal(origin, scratch_path("gpu.env:1"));
	assert_int_equal(granted, 32);
}

TEST(a_healthy_run_is_silent_and_its_log_private)
{
	assert_int_equal(run_logged(healthy), 0);
	assert_string_equal(file_read("stderr"), "");
	assert_int_equal(number_in_record("partition", "sms"), 32);
	assert_string_equal(text_in_record("partition", "name"), "(absent)");
	assert_int_equal(file_mode(LOG_FOLDER), 0700);
	assert_int_equal(file_mode(first_log()), 0600);
}

static void odd_bytes(void)
{
	const char *odd = "\"\\\n\033%s\u00e9\xc2\x9b\xff\xed\xa0\x80\xc0\xaf\xe2\x82";

	log_finding("finding", 1, LOG_FIELDS(LOG_TEXT("kernel", odd)), "%s", odd);
}

TEST(any_bytes_stay_text_in_the_log_and_on_the_terminal)
{
	assert_int_equal(run_logged(odd_bytes), 0);
	assert_string_equal(
		text_in_record("finding", "kernel"),
		"\"\\\n\033%s\u00e9\xc2\x9b\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd");
	assert_string_equal(
		file_read("stderr"),
		"cushion: \"\\\\x0a\\x1b%s\u00e9\\xc2\\x9b\\xff\\xed\\xa0\\x80\\xc0\\xaf\\xe2\\x82\n");
}

static void *repeat(void *unused)
{
	for (int i = 0; i < REPEATS; i++)
		report(7);
	return unused;
}

static void repeat_on_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], nullptr, repeat, nullptr);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], nullptr);
	if (!log_first("another", 7))
		exit(1);
}

TEST(a_finding_is_written_once_and_then_counted)
{
	assert_int_equal(run_logged(repeat_on_threads), 0);
	assert_string_equal(file_read("stderr"), "cushion: number 7\n");
	assert_int_equal(count_records("finding"), 1);
	assert_int_equal(count_records("repeats"), 1);
	assert_string_equal(text_in_record("repeats", "key"), "0x7");
	assert_int_equal(number_in_record("repeats", "count"), THREADS * REPEATS);
}

static void many_findings(void)
{
	for (int key = 0; key < TALLY_SLOTS + 100; key++)
		report(key);
}

TEST(a_flood_of_findings_is_capped_and_accounted_for)
{
	size_t lines = 0;

	assert_int_equal(run_logged(many_findings), 0);
	for (const char *c = file_read("stderr"); *c; c++)
		lines += *c == '\n';
	assert_int_equal(lines, CONSOLE_FINDINGS_MAX + 1);
	assert_int_equal(count_records("finding") + number_in_record("dropped", "count"),
	                 TALLY_SLOTS + 100);
}

static void overflow(void)
{
	const char *text = formatted("%0*d", 100000, 0);

	for (int i = 0; i < 400; i++)
		log_event("bulk", LOG_FIELDS(LOG_TEXT("text", text)));
	report(1);
	report(1);
}

TEST(a_full_log_says_so_and_still_gets_its_counts)
{
	assert_int_equal(run_logged(overflow), 0);
	assert_in_range(strlen(file_read(first_log())), LOG_FILE_MAX - 20000, LOG_FILE_MAX + 1000);
	assert_int_equal(count_records("log_full"), 1);
	assert_int_equal(number_in_record("repeats", "count"), 2);
}

static void fork_a_worker(void)
{
	report(1);
	report(1);
	if (fork() == 0) {
		log_event("too_early", nullptr);
		open_log();
		report(1);
		exit(0);
	}
	wait(nullptr);
}

TEST(a_forked_child_starts_afresh)
{
	assert_int_equal(run_logged(fork_a_worker), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), 2);
	assert_int_equal(count_records("too_early"), 0);
	assert_int_equal(count_records("finding"), 2);
	assert_int_equal(count_records("repeats"), 1);
}

static void stop(void)
{
	log_stop("no %s", "partition");
}

TEST(stopping_gives_the_reason_with_or_without_a_log)
{
	assert_int_equal(run_child(stop), 125);
	assert_string_equal(file_read("stderr"), "cushion: no partition\n");
	assert_int_equal(run_logged(stop), 125);
	assert_string_equal(text_in_record("stop", "message"), "no partition");
}
