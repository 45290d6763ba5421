/*
 * What the subcommands share. Each gets its own name as argv[0] and returns the exit status.
 */
#pragma once

#include "policy/keys.h"

#include <getopt.h>
#include <stdio.h>

#define EXIT_USAGE 2

struct option_note {
	const char *usage;
	const char *meaning;
};

struct command {
	const char *name;
	/* [OPTION] stands for the keys' flags. */
	const char *arguments;
	const char *summary;
	/* These two may be null. The notes describe its own options, and end with a null usage. */
	const char *example;
	const struct option_note *notes;
	int (*main)(int argc, char **argv);
};

/* Ends with a null name. */
extern const struct command commands[];

#define EACH_NOTE(note, command)                                                                   \
	for (const struct option_note *note = (command)->notes; note && note->usage; note++)

/* Null if there is none of that name. */
const struct command *command_find(const char *name);

bool command_takes_keys(const struct command *command);

int check_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int health_main(int argc, char **argv);
int log_main(int argc, char **argv);
int metrics_main(int argc, char **argv);
int ps_main(int argc, char **argv);
int mps_main(int argc, char **argv);
int run_main(int argc, char **argv);
int set_main(int argc, char **argv);
int top_main(int argc, char **argv);
int trace_main(int argc, char **argv);

/* Prints one line to stderr, made printable, and returns false. */
[[gnu::format(printf, 1, 2)]] bool complain(const char *format, ...);

/* The same on stdout, with no prefix. */
[[gnu::format(printf, 1, 2)]] void print_plain(const char *format, ...);

/* Puts the policy in the environment, for the program that comes next. */
bool export_policy(const struct policy *policy);

/* Loads the policy, and reports its error or its warning. */
bool load_policy(struct policy *policy, const struct policy_flags *flags);

/* Returns `status`, or a failure if what was printed did not arrive. */
int finish_output(int status);

/* Returns the index of the first operand, or -1 after a complaint. --help ends the process. */
int flags_parse(int argc, char **argv, struct policy_flags *flags);

/* The same, beside one option of the subcommand's own, which takes a value. */
int flags_parse_beside(int argc, char **argv, struct policy_flags *flags, const char *name,
                       const char **value);

/* After getopt: true if no operand is left, and otherwise false after a complaint. */
bool flags_are_all(int argc, char **argv);

/* For a word that getopt refused. Suggests the nearest of `options`. */
void flags_complain_of_unknown(const char *command, const char *word, const struct option *options);

/* Prints the help of one subcommand or, for any other name, of all. Returns the exit status. */
int help_print(const char *name);

/* Shell completion and man pages, from the same tables as the help. */
int complete_main(int count, char **words);
int manual_main(void);
