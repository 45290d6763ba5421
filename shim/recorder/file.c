#include "shim/recorder/file.h"

#include "shim/helper.h"
#include "shim/log/prune.h"
#include "shim/log/quiet.h"
#include "shim/process.h"
#include "shim/recorder/clock.h"
#include "shim/tenant/tenant.h"
#include "tenants/list.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define KEEP_FILES 32
#define FIRST_CALIBRATION_NS 100000
#define TOUCH_EVERY_NS 10000000000

struct ring_header *ring;

static char *base;
static size_t reserved;
/* Empty with no file. */
static char path[PATH_MAX + NAME_MAX];
static uint64_t started_at;

static void map_part(int file, size_t offset, size_t size)
{
	/* This finds a full disk here, and not as SIGBUS at a later store. */
	if (!posix_fallocate(file, (off_t)offset, (off_t)size) &&
	    mmap(base + offset, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
	         (off_t)offset) != MAP_FAILED)
		madvise(base + offset, size, MADV_DONTFORK);
}

bool file_extend(size_t offset, size_t size)
{
	struct quiet quiet;

	quiet_enter(&quiet);

	int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (file >= 0) {
		/* The mapping keeps the lock. */
		flock(file, LOCK_SH | LOCK_NB);
		map_part(file, offset, size);
		close(file);
	}

	bool usable = !mprotect(base + offset, size, PROT_READ | PROT_WRITE);

	quiet_leave(&quiet);
	return usable;
}

static void create(void)
{
	static const struct prune_rule rule = {RING_FILE_PATTERN, RING_SIGNATURE, KEEP_FILES};
	struct policy_error error;
	int folder = policy_open_run_dir(&process_policy, &error);

	if (folder < 0)
		return;
	prune_folder(folder, &rule);
	close(folder);
	snprintf(path, sizeof(path), "%s/" RING_FILE_PREFIX "%d-XXXXXX", process_policy.run_dir,
	         getpid());

	int file = mkostemp(path, O_CLOEXEC);

	if (file >= 0 && !posix_fallocate(file, 0, RING_BLOCK))
		tenant_set_ring(basename(path));
	else if (file < 0 || !unlink(path))
		path[0] = '\0';
	if (file >= 0)
		close(file);
}

static void calibrate(void)
{
	uint64_t ticks = clock_ticks() - ring->started_ticks;

	ring->ticks_per_second =
		(uint64_t)(1e9 * (double)ticks / (double)(helper_now() - started_at));
}

static void write_header(uint32_t capacity)
{
	struct timespec now;

	ring->version = RING_VERSION;
	ring->pid = getpid();
	ring->pid_namespace = tenants_pid_namespace(0);
	ring->capacity = capacity;
	clock_gettime(CLOCK_REALTIME, &now);
	ring->started_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
	started_at = helper_now();
	ring->started_ticks = clock_ticks();
	while (helper_now() - started_at < FIRST_CALIBRATION_NS)
		continue;
	calibrate();
	strcpy(ring->signature, RING_SIGNATURE);
}

bool file_open(void)
{
	uint32_t capacity = process_policy.trace ? RING_CAPACITY_TRACED : RING_CAPACITY;

	reserved = ring_entries_offset(capacity, RING_TRACKS);
	base = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
	            0);
	if (base == MAP_FAILED)
		return false;
	create();
	if (!file_extend(0, RING_BLOCK))
		return false;
	ring = (struct ring_header *)base;
	write_header(capacity);
	return true;
}

struct history *file_read_unfinished(void)
{
	struct policy_error error;

	return history_read(base, reserved, 1, &error);
}

void file_refresh(void)
{
	static uint64_t touched_at;
	uint64_t now = helper_now();

	calibrate();
	/* Stores to a mapping need not change a file's time, which is what pruning goes by. */
	if (now - touched_at > TOUCH_EVERY_NS) {
		utimensat(AT_FDCWD, path, nullptr, AT_SYMLINK_NOFOLLOW);
		touched_at = now;
	}
}

void file_remove(void)
{
	unlink(path);
}
