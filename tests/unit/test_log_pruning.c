#include "shim/log/prune.h"
#include "shim/log/record.h"
#include "tests/unit/logging.h"

#include <sys/wait.h>
#include <time.h>
#include <utime.h>

#define DAY (24 * 60 * 60)
#define EXPIRED ((LOG_KEEP_DAYS + 1) * DAY)

static void backdate(const char *path, time_t age)
{
	utime(path, &(struct utimbuf){.modtime = time(nullptr) - age});
}

static const char *plant(const char *name, const char *contents, time_t age)
{
	const char *path = formatted(LOG_FOLDER "/%s", name);

	mkdir(LOG_FOLDER, 0700);
	file_write(path, contents);
	backdate(path, age);
	return path;
}

static void nothing(void)
{
}

TEST(only_expired_logs_of_ours_are_removed)
{
	const char *old = plant("cushion-1-1-aaaaaa.jsonl", RECORD_FILE_SIGNATURE, EXPIRED);
	const char *kept[] = {
		plant("cushion-1-2-aaaaaa.jsonl", RECORD_FILE_SIGNATURE, DAY),
		plant("cushion-1-3-aaaaaa.jsonl",
	              "{\"event\":\"start\",\"by\":\"some other program\"}", EXPIRED),
		plant("cushion-1-4-aaaaaa.jsonl.keep", RECORD_FILE_SIGNATURE, EXPIRED),
		plant("cushion-crash.jsonl", RECORD_FILE_SIGNATURE, EXPIRED),
	};

	assert_int_equal(run_logged(nothing), 0);
	assert_false(file_exists(old));
	for (size_t i = 0; i < COUNT(kept); i++)
		assert_true(file_exists(kept[i]));
}

TEST(the_oldest_go_when_there_are_too_many)
{
	for (int i = 0; i < LOG_KEEP_FILES + 10; i++)
		plant(formatted("cushion-1-%d-aaaaaa.jsonl", i), RECORD_FILE_SIGNATURE, 10 * i);
	assert_int_equal(run_logged(nothing), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), LOG_KEEP_FILES);
	assert_true(file_exists(
		formatted(LOG_FOLDER "/cushion-1-%d-aaaaaa.jsonl", LOG_KEEP_FILES - 2)));
}

static void start_a_rank(void)
{
	setenv("RANK", "0", true);
	setenv("WORLD_SIZE", "512", true);
	open_log();
}

TEST(a_large_job_keeps_the_logs_of_its_last_run)
{
	assert_int_equal(run_logged(nothing), 0);
	for (int i = 1; i < 512; i++)
		plant(formatted("cushion-1-%d-aaaaaa.jsonl", i), RECORD_FILE_SIGNATURE, 10);
	assert_int_equal(run_child(start_a_rank), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), 513);
}

static void outlive_a_pruning(void)
{
	const char *mine = first_log();

	backdate(mine, EXPIRED);
	if (fork() == 0) {
		open_log();
		exit(0);
	}
	wait(nullptr);
	exit(!file_exists(mine));
}

TEST(a_log_is_kept_exactly_while_its_process_lives)
{
	assert_int_equal(run_logged(outlive_a_pruning), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), 2);
	assert_int_equal(run_logged(nothing), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), 2);
}
