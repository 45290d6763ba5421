/*
 * cushion top: the table of ps, again and again. It leaves the terminal's modes alone, so any
 * signal may end it.
 */
#include "tools/cushion/roster.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"
#define INTERVAL_MIN 0.01
#define INTERVAL_MAX 86400.0

struct schedule {
	double interval;
	/* 0 is for ever. */
	unsigned count;
};

static const struct option options[] = {
	{"interval", required_argument, nullptr, 'i'},
	{"count", required_argument, nullptr, 'n'},
	ROSTER_OPTIONS,
};

static bool take_option(int option, struct schedule *schedule)
{
	char *end;

	if (option == 'n')
		return (text_number(optarg, UINT_MAX, &schedule->count) && schedule->count) ||
		       complain("bad value \"%s\" for --count; use a number from 1", optarg);
	if (option != 'i')
		return false;
	schedule->interval = strtod(optarg, &end);
	return (!*end && schedule->interval >= INTERVAL_MIN &&
	        schedule->interval <= INTERVAL_MAX) ||
	       complain("bad value \"%s\" for --interval; use %g to %g seconds", optarg,
	                INTERVAL_MIN, INTERVAL_MAX);
}

static void print_heading(size_t rows, size_t hidden, size_t unreadable)
{
	time_t now = time(nullptr);
	char clock[sizeof("00:00:00")];

	strftime(clock, sizeof(clock), "%T", localtime(&now));
	printf("%s  rows: %zu", clock, rows);
	if (hidden)
		printf(", below the screen: %zu", hidden);
	if (unreadable)
		printf(", unreadable records: %zu", unreadable);
	putchar('\n');
}

static bool draw(int folder)
{
	/* The two headings, and the line that the cursor rests on. */
	enum {
		OTHER_LINES = 3
	};
	struct winsize screen = {};
	size_t unreadable;
	json_t *rows = roster_rows(folder, &unreadable);
	size_t count = json_array_size(rows);

	if (!rows)
		return false;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0)
		fputs(CLEAR_SCREEN, stdout);
	while (screen.ws_row > OTHER_LINES && json_array_size(rows) + OTHER_LINES > screen.ws_row)
		json_array_remove(rows, json_array_size(rows) - 1);
	print_heading(count, count - json_array_size(rows), unreadable);
	roster_print_table(rows, screen.ws_col ?: SIZE_MAX);
	json_decref(rows);
	return finish_output(EXIT_SUCCESS) == EXIT_SUCCESS;
}

static void pause_for(double seconds)
{
	time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, nullptr);
}

int top_main(int argc, char **argv)
{
	struct schedule schedule = {.interval = 1};
	struct policy_flags flags = {};

	for (int option; (option = roster_option(argc, argv, options, &flags)) != -1;)
		if (!take_option(option, &schedule))
			return EXIT_USAGE;
	if (!flags_are_all(argc, argv))
		return EXIT_USAGE;

	int folder = roster_open(&flags);

	/* One write for each screen keeps it from flickering. */
	setvbuf(stdout, nullptr, _IOFBF, 0);
	while (folder >= 0 && draw(folder)) {
		if (schedule.count && !--schedule.count)
			return EXIT_SUCCESS;
		pause_for(schedule.interval);
	}
	return EXIT_FAILURE;
}
