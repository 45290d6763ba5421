/*
 * cushion ps: lists the tenants in the run folder.
 */
#include "tools/cushion/roster.h"

#include <stdlib.h>

enum format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON
};

static const struct option options[] = {
	{"csv", no_argument, nullptr, FORMAT_CSV},
	{"json", no_argument, nullptr, FORMAT_JSON},
	ROSTER_OPTIONS,
};

static void print(const json_t *rows, enum format format)
{
	if (format == FORMAT_TABLE) {
		roster_print_table(rows, SIZE_MAX);
	} else if (format == FORMAT_CSV) {
		roster_print_csv(rows);
	} else {
		/* Some terminals obey control characters beyond ASCII. */
		json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
		putchar('\n');
	}
}

int ps_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	enum format format = FORMAT_TABLE;
	size_t unreadable;

	for (int option; (option = roster_option(argc, argv, options, &flags)) != -1;
	     format = option)
		if (option == '?')
			return EXIT_USAGE;
	if (!flags_are_all(argc, argv))
		return EXIT_USAGE;

	json_t *rows = roster_read(&flags, &unreadable);

	if (!rows)
		return EXIT_FAILURE;
	print(rows, format);
	if (format == FORMAT_TABLE && !json_array_size(rows))
		complain("no tenants in %s", roster_folder());
	json_decref(rows);
	if (unreadable)
		roster_print_unreadable(unreadable);
	return finish_output(EXIT_SUCCESS);
}
