/* Finds the tenant that a user means by a PID. */
#include "policy/text.h"
#include "tenants/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last of the numbers on the NSpid line is the one that the process knows itself by. */
static unsigned long innermost_pid(unsigned pid)
{
	char path[64], line[512];
	unsigned long inner = 0;

	snprintf(path, sizeof(path), "/proc/%u/status", pid);

	FILE *status = fopen(path, "re");

	if (!status)
		return 0;
	while (!inner && fgets(line, sizeof(line), status))
		if (text_starts_with(line, "NSpid:\t"))
			inner = strtoul(strrchr(line, '\t'), nullptr, 10);
	fclose(status);
	return inner;
}

static void label_from_outside(const char *name, char label[TENANT_LABEL_MAX])
{
	unsigned pid;

	label[0] = '\0';
	if (text_number(name, INT_MAX, &pid) && pid)
		snprintf(label, TENANT_LABEL_MAX, "%lu@%" PRIu64, innermost_pid(pid),
		         tenants_pid_namespace(pid));
}

const struct tenant *tenants_find(const struct tenant_list *list, const char *name,
                                  struct policy_error *error)
{
	const struct tenant *found = nullptr;
	size_t length = strlen(name), matches = 0;
	char outside[TENANT_LABEL_MAX];

	label_from_outside(name, outside);
	for (size_t i = 0; i < list->count; i++) {
		const struct tenant *tenant = &list->tenants[i];

		if (!strcmp(tenant->label, name) || !strcmp(tenant->label, outside))
			return tenant;
		if (!strncmp(tenant->label, name, length) && tenant->label[length] == '@') {
			found = tenant;
			matches++;
		}
	}
	if (matches > 1)
		policy_fail(error, "%zu containers have a tenant %s; name one, such as %s", matches,
		            name, found->label);
	else if (!matches)
		policy_fail(
			error,
			"no tenant %s; a process is one once it uses CUDA under Cushion with this CUSHION_RUN_DIR, and cushion ps lists them",
			name);
	return matches == 1 ? found : nullptr;
}
