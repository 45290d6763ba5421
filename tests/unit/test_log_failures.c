#include "tests/unit/logging.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

static void report(void)
{
	errno = EDOM;
	log_finding("finding", 1, nullptr, "something");
	if (errno != EDOM)
		exit(1);
}

static void limit_file_size(rlim_t bytes)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
}

static void run_out_of_room(void)
{
	limit_file_size(strlen(file_read(first_log())) + 10);
	report();
	limit_file_size(0);
	report();
}

TEST(a_write_that_fails_halfway_leaves_whole_lines)
{
	assert_int_equal(run_logged(run_out_of_room), 0);
	assert_int_equal(count_records("start"), 1);
	assert_int_equal(count_records("finding"), 0);
}

static void open_and_report(void)
{
	open_log();
	report();
}

static void start_without_room(void)
{
	limit_file_size(0);
	open_and_report();
}

TEST(no_room_at_the_start_leaves_no_file)
{
	assert_loads("CUSHION_LOG_DIR=" LOG_FOLDER);
	assert_int_equal(run_child(start_without_room), 0);
	assert_int_equal(count_files(LOG_FOLDER "/*"), 0);
}

TEST(an_unusable_folder_costs_only_the_log)
{
	assert_loads("CUSHION_LOG_DIR=gpu.env/logs");
	assert_int_equal(run_child(open_and_report), 0);
	assert_contains(file_read("stderr"), "running without a log");
	assert_contains(file_read("stderr"), "cushion: something\n");
}

static void break_stderr(void)
{
	int ends[2];

	if (pipe(ends) != 0)
		exit(1);
	dup2(ends[1], STDERR_FILENO);
	close(ends[0]);
	report();
}

TEST(stderr_without_a_reader_raises_no_signal)
{
	assert_int_equal(run_logged(break_stderr), 0);
	assert_int_equal(count_records("finding"), 1);
}

static void reuse_every_descriptor(void)
{
	for (int number = STDERR_FILENO; number < 64; number++)
		close(number);
	for (int number = STDERR_FILENO; number < 64; number++)
		open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	report();
}

TEST(reused_descriptors_get_nothing_from_the_log)
{
	assert_int_equal(run_logged(reuse_every_descriptor), 0);
	assert_string_equal(file_read("data"), "");
	assert_int_equal(count_records("finding"), 1);
}
