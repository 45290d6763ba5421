/*
 * The table of subcommands. It drives dispatch, the help, the man page and completion.
 */
#include "tools/cushion/command.h"

#include <string.h>

#define NOTES(...) ((const struct option_note[]){__VA_ARGS__, {}})
/* For a command that takes ROSTER_OPTIONS. Its own notes each end with a comma. */
#define ROSTER_NOTES(...)                                                                          \
	NOTES(__VA_ARGS__{"--run-dir DIR", "Look for tenants in this run folder"},                 \
	      {"-f, --policy FILE", "Look in the run folder that this policy file names"})

const struct command commands[] = {
	{
		.name = "run",
		.arguments = "[OPTION]... [--] PROGRAM [ARGUMENT]...",
		.summary = "Become PROGRAM, with the library preloaded",
		.example = "--sms 32 --memory 8G -- python job.py",
		.main = run_main,
	},
	{
		.name = "check",
		.arguments = "[OPTION]...",
		.summary = "Show each value, its origin, and the SMs that each GPU would grant",
		.example = "--partitions serve:32,train:rest",
		.main = check_main,
	},
	{
		.name = "set",
		.arguments = "[--run-dir DIR] PID KEY=VALUE...",
		.summary = "Change the SMs, priority or memory cap of a running process",
		.example = "4127 SMS=32 PRIORITY=background MEMORY=8G",
		.notes = ROSTER_NOTES(),
		.main = set_main,
	},
	{
		.name = "ps",
		.arguments = "[--run-dir DIR] [--csv | --json]",
		.summary = "List the processes that use a GPU under Cushion",
		.notes = ROSTER_NOTES({"--csv", "Print every field, with a heading"},
                                      {"--json", "Print every field, as an array of objects"}, ),
		.main = ps_main,
	},
	{
		.name = "top",
		.arguments = "[--run-dir DIR] [--interval SECONDS] [--count N]",
		.summary = "Show the table of ps again and again",
		.notes = ROSTER_NOTES(
			{"--interval SECONDS", "The time between rounds, 1 by default"},
			{"--count N", "Stop after this many rounds"}, ),
		.main = top_main,
	},
	{
		.name = "mps",
		.arguments = "start|stop|status [OPTION]...",
		.summary = "Start, stop or show the MPS daemon",
		.main = mps_main,
	},
	{
		.name = "log",
		.arguments = "[--list | --json] [--follow] [FILTER]... [PATH]...",
		.summary =
			"Summarise the findings in logs, each with its fix, and which rank stalled first",
		.example = "--since 2h --event hang",
		.notes = NOTES(
			{"--list", "Print a line for each finding"},
			{"--json", "Print every record"},
			{"--follow", "List, and go on as logs grow and new ones appear"},
			{"--since AGE", "Keep what was logged in the last 90s, 15m, 2h or 7d"},
			{"--event NAME", "Keep one event, such as hang, fault or wrong_gpu"},
			{"--grep TEXT", "Keep the records that hold this text"},
			{"--job ID", "Keep one job, with its steps"}, {"--rank N", "Keep one rank"},
			{"--host NAME", "Keep one host"}, {"--pid N", "Keep one process"},
			{"--log-dir DIR", "With no PATH, read this folder"},
			{"-f, --policy FILE",
                         "With no PATH, read the folder that this policy file names"}),
		.main = log_main,
	},
	{
		.name = "dump",
		.arguments = "[--run-dir DIR] [--all] PID|FILE",
		.summary = "Show a process's recent work, stream by stream, and what is unfinished",
		.notes = ROSTER_NOTES({"--all", "Show every entry of the ring"}, ),
		.main = dump_main,
	},
	{
		.name = "trace",
		.arguments = "[--run-dir DIR] PID|FILE",
		.summary = "Print a process's recent work as JSON for Perfetto",
		.example = "4127 >trace.json",
		.notes = ROSTER_NOTES(),
		.main = trace_main,
	},
	{
		.name = "health",
		.arguments = "[--run-dir DIR] [PID]",
		.summary = "Exit with 1 if a process has hung or faulted",
		.notes = ROSTER_NOTES(),
		.main = health_main,
	},
	{
		.name = "metrics",
		.arguments = "[--run-dir DIR]",
		.summary = "Print the tenants' figures for Prometheus",
		.notes = ROSTER_NOTES(),
		.main = metrics_main,
	},
	{
		.name = "doctor",
		.arguments = "[OPTION]... [--timeout SECONDS] [--] [PROGRAM]",
		.summary = "Check the driver, MPS, limits and PROGRAM, and say what to fix",
		.example = "-f gpu.env -- python train.py",
		.notes = NOTES(
			{"--timeout SECONDS", "The time that each stage gets, 30 by default"}),
		.main = doctor_main,
	},
	{},
};

const struct command *command_find(const char *name)
{
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(command->name, name))
			return command;
	return nullptr;
}

bool command_takes_keys(const struct command *command)
{
	return strstr(command->arguments, "[OPTION]");
}
