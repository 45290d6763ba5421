/*
 * cushion health: says by its exit status whether tenants have hung or faulted.
 */
#include "tools/cushion/ring_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct option options[] = {ROSTER_OPTIONS};

/* Only the tenant's own user can read the reason. */
static void add_reason(struct text *line, int folder, const struct tenant *tenant)
{
	struct policy_error error;
	struct ring_file ring;

	if (!ring_file_read(&ring, folder, basename(tenant->record.ring), 0, &error))
		return;
	text_add(line, ": ");
	text_add_printable(line, ring.history->header.trouble);
	ring_file_close(&ring);
}

static bool check(int folder, const struct tenant *tenant)
{
	char buffer[2 * PATH_MAX];
	struct text line = text_in(buffer, sizeof(buffer));

	text_add(&line, "%s %s", tenant->label, roster_health(&tenant->record));
	if (tenant->record.health)
		add_reason(&line, folder, tenant);
	puts(line.data);
	return !tenant->record.health;
}

static bool check_all(int folder, const struct tenant_list *list)
{
	bool is_healthy = true;

	for (size_t i = 0; i < list->count; i++)
		is_healthy &= check(folder, &list->tenants[i]);
	if (list->unreadable)
		roster_print_unreadable(list->unreadable);
	else if (!list->count)
		puts("no tenants");
	return is_healthy;
}

static bool check_one(int folder, const struct tenant_list *list, const char *pid)
{
	struct policy_error error;
	const struct tenant *tenant = tenants_find(list, pid, &error);

	return tenant ? check(folder, tenant) : complain("%s", error.message);
}

int health_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	struct policy_error error;
	struct tenant_list list;

	if (roster_option(argc, argv, options, &flags) != -1)
		return EXIT_USAGE;
	if (optind + 1 < argc) {
		complain("health takes at most one PID");
		return EXIT_USAGE;
	}

	const char *named = flags.values[POLICY_KEY_RUN_DIR];

	/* A probe with a mistyped folder would pass for ever. */
	if (named && access(named, F_OK)) {
		complain("cannot use the folder %s: %m", named);
		return EXIT_FAILURE;
	}

	int folder = roster_open(&flags);

	if (folder < 0 || !(tenants_list(folder, &list, &error) || complain("%s", error.message)))
		return EXIT_FAILURE;

	bool is_healthy =
		optind < argc ? check_one(folder, &list, argv[optind]) : check_all(folder, &list);

	free(list.tenants);
	return finish_output(is_healthy ? EXIT_SUCCESS : EXIT_FAILURE);
}
