/*
 * cushion set: asks a running tenant to change its policy, and waits for the answer.
 */
#include "policy/live.h"
#include "tenants/mailbox.h"
#include "tools/cushion/roster.h"

#include <stdlib.h>

static const struct option options[] = {ROSTER_OPTIONS};

/* The tenant checks again, but a mistake in the command line needs no tenant to be found. */
static bool write_request(char **assignments, struct text *request)
{
	static struct policy overrides;
	struct policy_error error;

	for (; *assignments; assignments++) {
		if (!policy_override(&overrides, *assignments, &error))
			return complain("%s", error.message);
		text_add(request, "%s\n", *assignments);
	}
	return !request->cut ||
	       complain("use at most %zu bytes in one cushion set", request->size - 1);
}

static bool send_request(int folder, const char *name, const char *request)
{
	struct policy_error error;
	struct tenant_list list;

	if (!tenants_list(folder, &list, &error))
		return complain("%s", error.message);

	const struct tenant *tenant = tenants_find(&list, name, &error);
	bool accepted = tenant && mailbox_ask(folder, tenant, request, &error);

	if (!tenant)
		complain("%s", error.message);
	else if (!accepted)
		complain("tenant %s: %s", tenant->label, error.message);
	free(list.tenants);
	return accepted;
}

int set_main(int argc, char **argv)
{
	char buffer[TENANT_REQUEST_MAX];
	struct text request = text_in(buffer, sizeof(buffer));
	struct policy_flags flags = {};

	if (roster_option(argc, argv, options, &flags) != -1)
		return EXIT_USAGE;
	if (argc - optind < 2) {
		complain("set needs a PID and a change, as in cushion set 1234 SMS=32");
		return EXIT_USAGE;
	}
	if (!write_request(argv + optind + 1, &request))
		return EXIT_USAGE;

	int folder = roster_open(&flags);

	return folder >= 0 && send_request(folder, argv[optind], request.data) ? EXIT_SUCCESS
	                                                                       : EXIT_FAILURE;
}
