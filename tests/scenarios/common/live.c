#include "tests/scenarios/common/live.h"

#include "tenants/mailbox.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the run folder. The caller closes it and frees the list. */
static int list_tenants(struct tenant_list *list)
{
	const char *path = getenv("CUSHION_RUN_DIR");
	int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	struct policy_error error;

	if (!tenants_list(folder, list, &error))
		FAIL("%s", error.message);
	return folder;
}

bool live_all_have_table(const char *start)
{
	struct tenant_list list;
	bool all = true;

	close(list_tenants(&list));
	for (size_t i = 0; i < list.count; i++)
		all &= !strncmp(list.tenants[i].record.table, start, strlen(start));
	free(list.tenants);
	return all;
}

const char *live_ask(pid_t pid, const char *assignments)
{
	static thread_local struct policy_error error;
	char name[TENANT_LABEL_MAX];
	struct tenant_list list;
	int folder = list_tenants(&list);

	snprintf(name, sizeof(name), "%d", pid);

	const struct tenant *tenant = tenants_find(&list, name, &error);
	bool accepted = tenant && mailbox_ask(folder, tenant, assignments, &error);

	free(list.tenants);
	close(folder);
	return accepted ? "" : error.message;
}

void live_set(const char *format, ...)
{
	char assignments[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(assignments, sizeof(assignments), format, arguments);
	va_end(arguments);

	const char *refusal = live_ask(getpid(), assignments);

	if (*refusal)
		FAIL("%s: %s", assignments, refusal);
}

void expect_part(const char *file, int line, const char *text, const char *part)
{
	if (!strstr(text, part))
		test_fail(file, line, "\"%s\" is not in \"%s\"", part, text);
}

const char *ps_column(const char *name)
{
	return output_of(
		"%s/cushion ps --csv | LD_PRELOAD= awk -F, 'NR == 1 { while ($++n != \"%s\" && n < NF); } NR > 1 { printf \"%%s \", $n }'",
		test_build_folder(), name);
}
