#include "tools/cushion/ring_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map(struct ring_file *ring, int file, struct policy_error *error)
{
	struct stat status;

	if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return policy_fail(error, "it is empty, or not a plain file");
	ring->is_live = flock(file, LOCK_EX | LOCK_NB) != 0;
	flock(file, LOCK_UN);
	ring->size = status.st_size;
	ring->mapping = mmap(nullptr, ring->size, PROT_READ, MAP_SHARED, file, 0);
	return ring->mapping != MAP_FAILED || policy_fail(error, "%m");
}

bool ring_file_read(struct ring_file *ring, int folder, const char *name, uint64_t finished_max,
                    struct policy_error *error)
{
	int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	*ring = (struct ring_file){};
	snprintf(ring->name, sizeof(ring->name), "%s", name);
	if (file < 0)
		return policy_fail(error, "cannot open %s: %m", name);
	if (map(ring, file, error)) {
		ring->history = history_read(ring->mapping, ring->size, finished_max, error);
		if (!ring->history)
			munmap(ring->mapping, ring->size);
	}
	close(file);
	return ring->history || policy_fail(error, "cannot read %s: %s", name, error->message);
}

/* PIDs come round again, so the newest counts. */
static bool find_by_name(int folder, const char *pid, char name[NAME_MAX + 1])
{
	struct dirent **entries = nullptr;
	int count = scandirat(folder, ".", &entries, nullptr, nullptr);
	char prefix[NAME_MAX + 1];
	double newest = 0;

	snprintf(prefix, sizeof(prefix), RING_FILE_PREFIX "%.*s-", (int)strcspn(pid, "@"), pid);
	for (int i = 0; i < count; free(entries[i++])) {
		struct stat status;

		if (!text_starts_with(entries[i]->d_name, prefix) ||
		    fstatat(folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;

		double written = (double)status.st_mtime + (double)status.st_mtim.tv_nsec / 1e9;

		if (written > newest) {
			newest = written;
			snprintf(name, NAME_MAX + 1, "%s", entries[i]->d_name);
		}
	}
	free(entries);
	return newest > 0;
}

static bool find_ring(int folder, const char *pid, char name[NAME_MAX + 1],
                      struct policy_error *error)
{
	struct tenant_list list;

	if (!tenants_list(folder, &list, error))
		return false;

	const struct tenant *tenant = tenants_find(&list, pid, error);

	if (tenant)
		snprintf(name, NAME_MAX + 1, "%s", basename(tenant->record.ring));
	free(list.tenants);
	if (tenant)
		return *name ||
		       policy_fail(
			       error,
			       "process %s has no ring: it has queued no GPU work, or the run folder is full",
			       pid);
	return find_by_name(folder, pid, name) ||
	       policy_fail(
		       error,
		       "%s has no ring of process %s; one that exits with 0 and no hang or fault keeps its ring only under CUSHION_TRACE=on",
		       roster_folder(), pid);
}

int ring_file_open(struct ring_file *ring, int argc, char **argv, struct policy_flags *flags,
                   uint64_t finished_max)
{
	if (optind + 1 != argc) {
		complain("%s takes one PID, or the file of a ring", argv[0]);
		return EXIT_USAGE;
	}

	const char *operand = argv[optind];
	bool is_pid = *operand && !operand[strspn(operand, "0123456789@")];
	int folder = is_pid ? roster_open(flags) : AT_FDCWD;
	struct policy_error error;
	char name[NAME_MAX + 1];

	if (folder == -1)
		return EXIT_FAILURE;
	if ((!is_pid || find_ring(folder, operand, name, &error)) &&
	    ring_file_read(ring, folder, is_pid ? name : operand, finished_max, &error))
		return EXIT_SUCCESS;
	complain("%s", error.message);
	return EXIT_FAILURE;
}

void ring_file_report_damage(const struct ring_file *ring)
{
	const struct history *history = ring->history;

	if (history->damaged)
		complain("%s is damaged or cut short; left out %" PRIu64 " entries", ring->name,
		         history->damaged);
}

void ring_file_close(struct ring_file *ring)
{
	history_free(ring->history);
	munmap(ring->mapping, ring->size);
}
