/*
 * What the commands that read tenants share: finding the run folder, and the tenants in it as rows.
 */
#pragma once

#include "tenants/list.h"
#include "tools/cushion/command.h"

#include <jansson.h>

/* The end of a subcommand's table of options. */
#define ROSTER_OPTIONS                                                                             \
	{"policy", required_argument, nullptr, 'f'}, {"run-dir", required_argument, nullptr, 'r'}, \
		{"help", no_argument, nullptr, 'h'}, {0}

/*
 * Takes the options above itself. Returns the next of the subcommand's own, -1 at the end, or '?'
 * after a complaint.
 */
int roster_option(int argc, char **argv, const struct option *options, struct policy_flags *flags);

/* The policy, for its folders, or null after a complaint. */
const struct policy *roster_policy(struct policy_flags *flags);

/* Returns the run folder, or -1 after a complaint. */
int roster_open(struct policy_flags *flags);

/* Its path, after roster_open. */
const char *roster_folder(void);

/*
 * An array with an object for each tenant and GPU, or null after a complaint. A tenant that has
 * used no GPU yet has one, with nulls.
 */
json_t *roster_rows(int folder, size_t *unreadable);

/* The same for the folder that the flags name. */
json_t *roster_read(struct policy_flags *flags, size_t *unreadable);

/* Any bytes as a JSON string. Null for an empty one. */
json_t *roster_text(const char *text);

/* "ok", "hung" or "faulted". */
const char *roster_health(const struct tenant_record *record);

/* One line per row. A line is cut at `width` columns. */
void roster_print_table(const json_t *rows, size_t width);
void roster_print_csv(const json_t *rows);

/* Says on stderr that this many records were left out. */
void roster_print_unreadable(size_t count);

/* The keys of a row, in order. */
json_t *roster_blank_row(void);
