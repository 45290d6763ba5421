/*
 * cushion log: summarises logs, or lists their records.
 */
#include "tools/cushion/log/files.h"
#include "tools/cushion/log/show.h"
#include "tools/cushion/log/summary.h"
#include "tools/cushion/roster.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	OPTION_EVENT,
	OPTION_GREP,
	OPTION_HOST,
	OPTION_JOB,
	OPTION_PID,
	OPTION_RANK,
	OPTION_SINCE,
	OPTION_FOLLOW,
	OPTION_JSON,
	OPTION_LIST,
	OPTION_LOG_DIR,
};

/* In the order above. */
static const struct option options[] = {
	{"event", required_argument, nullptr, OPTION_EVENT},
	{"grep", required_argument, nullptr, OPTION_GREP},
	{"host", required_argument, nullptr, OPTION_HOST},
	{"job", required_argument, nullptr, OPTION_JOB},
	{"pid", required_argument, nullptr, OPTION_PID},
	{"rank", required_argument, nullptr, OPTION_RANK},
	{"since", required_argument, nullptr, OPTION_SINCE},
	{"follow", no_argument, nullptr, OPTION_FOLLOW},
	{"json", no_argument, nullptr, OPTION_JSON},
	{"list", no_argument, nullptr, OPTION_LIST},
	{"log-dir", required_argument, nullptr, OPTION_LOG_DIR},
	ROSTER_OPTIONS,
};

static struct filter filter;
static reader_visitor *visit;
static bool is_following;

static bool summarise(const struct process *process, const struct line *line)
{
	summary_add(&filter, process, line);
	return true;
}

static bool list_finding(const struct process *process, const struct line *line)
{
	if (line_is_finding(line) && filter_passes(&filter, process, line))
		show_finding(process, line);
	return true;
}

static bool list_json(const struct process *process, const struct line *line)
{
	return !filter_passes(&filter, process, line) || show_json(process, line);
}

static bool take_option(int option, struct policy_flags *flags)
{
	if (option == '?')
		return false;
	if (option == OPTION_LOG_DIR) {
		flags->values[POLICY_KEY_LOG_DIR] = optarg;
		return true;
	}
	if (option < OPTION_FOLLOW)
		return filter_set(&filter, options[option].name, optarg);
	is_following |= option == OPTION_FOLLOW;
	if (visit != list_json)
		visit = option == OPTION_JSON ? list_json : list_finding;
	return true;
}

/* A default folder is the one that the library would use. A named one need not be writable. */
static bool find_folder(struct policy_flags *flags, char path[PATH_MAX])
{
	const struct policy *policy = roster_policy(flags);
	struct policy_error error;

	if (!policy)
		return false;
	memcpy(path, policy->log_dir, PATH_MAX);
	if (policy->origins[POLICY_KEY_LOG_DIR].source != POLICY_FROM_DEFAULT &&
	    !access(path, F_OK))
		return true;

	int folder = policy_open_log_dir(policy, path, &error);

	return folder < 0 ? complain("%s", error.message) : !close(folder);
}

/* dump, trace and health take a PID in this place. */
static bool looks_like_pid(const char *path)
{
	unsigned pid;

	return text_number(path, INT_MAX, &pid) && access(path, F_OK) != 0;
}

static bool read_logs(char **paths)
{
	for (char **path = paths; *path; path++) {
		if (looks_like_pid(*path))
			return complain("there is no file %s; did you mean --pid %s?", *path,
			                *path);
		if (!strcmp(*path, "-"))
			*path = "/dev/stdin";
	}
	if (is_following) {
		setlinebuf(stdout);
		return files_follow(paths, visit);
	}

	bool was_whole = files_read(paths, visit);

	if (visit == summarise)
		summary_report(&filter);
	return was_whole;
}

int log_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	char folder[PATH_MAX];

	filter = FILTER_NONE;
	visit = summarise;
	for (int option; (option = roster_option(argc, argv, options, &flags)) != -1;)
		if (!take_option(option, &flags))
			return EXIT_USAGE;

	bool good = optind < argc
	                    ? read_logs(argv + optind)
	                    : find_folder(&flags, folder) && read_logs((char *[]){folder, nullptr});

	return finish_output(good ? EXIT_SUCCESS : EXIT_FAILURE);
}
