#include "shim/log/prune.h"

#include "policy/job.h"
#include "shim/log/file.h"
#include "shim/log/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct old_log {
	const char *name;
	time_t written;
};

/* A copy that someone renamed in order to keep it does not match. */
static bool has_name(const struct dirent *entry, const struct prune_rule *rule)
{
	int length = 0;

	sscanf(entry->d_name, rule->pattern, &length);
	return length && !entry->d_name[length];
}

static int newest_first(const void *a, const void *b)
{
	time_t first = ((const struct old_log *)a)->written;
	time_t second = ((const struct old_log *)b)->written;

	return (first < second) - (first > second);
}

static bool has_signature(int file, const char *signature)
{
	char start[64] = "";

	return read(file, start, sizeof(start) - 1) > 0 &&
	       !strncmp(start, signature, strlen(signature));
}

static void remove_if_finished(int folder, const char *name, const struct prune_rule *rule)
{
	/* NFS grants an exclusive lock only on a file that is open for writing. */
	int file = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (file < 0)
		return;
	/* The signature comes first: a new log has its lock by the time it has that. */
	if (has_signature(file, rule->signature) && flock(file, LOCK_EX | LOCK_NB) == 0)
		unlinkat(folder, name, 0);
	close(file);
}

static void prune_entries(int folder, struct dirent **entries, int entry_count,
                          const struct prune_rule *rule)
{
	struct old_log *logs = calloc(entry_count, sizeof(*logs));
	time_t expired = time(nullptr) - LOG_KEEP_DAYS * 24 * 60 * 60;
	int count = 0;

	if (!logs)
		return;
	for (int i = 0; i < entry_count; i++) {
		struct stat status;

		if (has_name(entries[i], rule) &&
		    fstatat(folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && status.st_uid == geteuid())
			logs[count++] = (struct old_log){entries[i]->d_name, status.st_mtime};
	}
	qsort(logs, count, sizeof(*logs), newest_first);
	for (int i = 0; i < count; i++)
		if (i + 1 >= rule->keep || logs[i].written < expired)
			remove_if_finished(folder, logs[i].name, rule);
	free(logs);
}

void prune_folder(int folder, const struct prune_rule *rule)
{
	struct dirent **entries = nullptr;
	int count = scandirat(folder, ".", &entries, nullptr, nullptr);

	if (count > 0)
		prune_entries(folder, entries, count, rule);
	while (count > 0)
		free(entries[--count]);
	free(entries);
}

void log_prune(int folder)
{
	prune_folder(folder,
	             &(struct prune_rule){
			     .pattern = LOG_FILE_PREFIX "%*u-%*u-%*6c" LOG_FILE_SUFFIX "%n",
			     .signature = RECORD_FILE_SIGNATURE,
			     .keep = MAX(LOG_KEEP_FILES,
	                                 (long)LOG_KEEP_RUNS * job_from_environment().ranks),
		     });
}
