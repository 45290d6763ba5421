#include "tenants/list.h"

#include "policy/text.h"
#include "tenants/lock.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_ATTEMPTS 4
#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

uint64_t tenants_pid_namespace(unsigned pid)
{
	char path[64] = "/proc/self/ns/pid";
	struct stat status;

	if (pid)
		snprintf(path, sizeof(path), "/proc/%u/ns/pid", pid);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The user may have named a folder with other files in it, and only ours may be removed. */
static int is_record(const struct dirent *entry)
{
	size_t prefix = strlen(TENANT_FILE_PREFIX);

	return !strncmp(entry->d_name, TENANT_FILE_PREFIX, prefix) &&
	       strlen(entry->d_name) == prefix + TENANT_FILE_DIGITS &&
	       strspn(entry->d_name + prefix, "0123456789abcdef") == TENANT_FILE_DIGITS;
}

/*
 * Returns -1, with ENOENT if the owner is dead. The file is removed under a lock, so an owner that
 * has only just created it finds out, and makes another.
 */
static int open_living(int folder, const char *name)
{
	int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (file < 0 || !lock_try(file, TENANT_LOCK_ALIVE, F_RDLCK))
		return file;
	unlinkat(folder, name, 0);
	close(file);
	errno = ENOENT;
	return -1;
}

/* The owner does not stop for readers. In two equal readings no number was caught halfway. */
static bool read_steady(int file, struct tenant_record *record)
{
	struct tenant_gpu earlier[TENANT_GPUS_MAX] = {};

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		if (pread(file, record, sizeof(*record), 0) != sizeof(*record))
			return false;
		if (attempt && !memcmp(earlier, record->gpus, sizeof(earlier)))
			break;
		memcpy(earlier, record->gpus, sizeof(earlier));
	}
	return record->magic == TENANT_MAGIC && record->version == TENANT_VERSION;
}

static bool is_starting(int file)
{
	uint64_t magic = 0;

	return pread(file, &magic, sizeof(magic), 0) >= 0 && !magic;
}

static void make_safe(struct tenant_record *record)
{
	TERMINATE(record->host);
	TERMINATE(record->command);
	TERMINATE(record->table);
	TERMINATE(record->log);
	TERMINATE(record->ring);
	if (strchr(record->ring, '/'))
		record->ring[0] = '\0';
	record->gpu_count = MIN(record->gpu_count, TENANT_GPUS_MAX);
	for (struct tenant_gpu *gpu = record->gpus; gpu < record->gpus + TENANT_GPUS_MAX; gpu++) {
		TERMINATE(gpu->uuid);
		TERMINATE(gpu->partition);
		if (gpu->priority > POLICY_PRIORITY_BACKGROUND)
			gpu->priority = POLICY_PRIORITY_NORMAL;
	}
}

static void identify(struct tenant *tenant, const char *file)
{
	struct text label = text_in(tenant->label, sizeof(tenant->label));

	snprintf(tenant->file, sizeof(tenant->file), "%s", file);
	text_add(&label, "%" PRIu32, tenant->record.pid);
	if (tenant->record.pid_namespace != tenants_pid_namespace(0))
		text_add(&label, "@%" PRIu64, tenant->record.pid_namespace);
}

static void add_tenant(int folder, const char *name, struct tenant_list *list)
{
	struct tenant *tenant = &list->tenants[list->count];
	int file = open_living(folder, name);

	if (file < 0) {
		list->unreadable += errno != ENOENT;
		return;
	}
	if (is_starting(file)) {
		close(file);
		return;
	}
	if (read_steady(file, &tenant->record)) {
		make_safe(&tenant->record);
		identify(tenant, name);
		list->count++;
	} else {
		list->unreadable++;
	}
	close(file);
}

static int by_pid(const void *a, const void *b)
{
	const struct tenant *first = a, *second = b;

	return strverscmp(first->label, second->label);
}

static void free_entries(struct dirent **entries, int count)
{
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free((void *)entries);
}

bool tenants_list(int folder, struct tenant_list *list, struct policy_error *error)
{
	struct dirent **entries = nullptr;
	int count = scandirat(folder, ".", &entries, is_record, nullptr);

	*list = (struct tenant_list){};
	if (count < 0)
		return policy_fail(error, "cannot list the run folder: %m");
	list->tenants = calloc(count + 1, sizeof(*list->tenants));
	for (int i = 0; i < count && list->tenants; i++)
		add_tenant(folder, entries[i]->d_name, list);
	free_entries(entries, count);
	if (!list->tenants)
		return policy_fail(error, "no memory to list %d tenants", count);
	qsort(list->tenants, list->count, sizeof(*list->tenants), by_pid);
	return true;
}

void tenants_remove_dead(int folder)
{
	struct dirent **entries = nullptr;
	int count = scandirat(folder, ".", &entries, is_record, nullptr);

	for (int i = 0; i < count; i++) {
		int file = open_living(folder, entries[i]->d_name);

		if (file >= 0)
			close(file);
	}
	free_entries(entries, count);
}
