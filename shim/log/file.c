#include "shim/log/file.h"

#include "policy/text.h"
#include "shim/log/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
/* Empty when there is no log. */
static char file_path[PATH_MAX];
static bool file_is_full;

/* Takes back a partial write, so that a full disk leaves whole lines. */
static bool write_whole(int file, off_t end, const char *line)
{
	size_t length = strlen(line);
	ssize_t written = TEMP_FAILURE_RETRY(pwrite(file, line, length, end));

	if (written > 0 && (size_t)written < length && ftruncate(file, end) == 0)
		errno = ENOSPC;
	return (size_t)written == length;
}

/* A mapping holds the open file, and so its lock, until this process ends or execs. */
static void mark_live(int file)
{
	void *mapping = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0);

	if (mapping != MAP_FAILED)
		madvise(mapping, 1, MADV_DONTFORK);
	TEMP_FAILURE_RETRY(flock(file, LOCK_SH));
}

static bool create_in(const char *folder, const char *first_line, struct policy_error *error)
{
	struct text path = text_in(file_path, sizeof(file_path));

	/* The random part is for containers, which share folders and process ids. */
	text_add(&path, "%s/" LOG_FILE_PREFIX "%lld-%d-XXXXXX" LOG_FILE_SUFFIX, folder,
	         (long long)time(nullptr), getpid());

	int file = mkostemps(file_path, strlen(LOG_FILE_SUFFIX), O_CLOEXEC);

	if (file < 0)
		return policy_fail(error, "cannot create a file in %s: %m", folder);
	mark_live(file);

	bool written = write_whole(file, 0, first_line);

	if (!written) {
		policy_fail(error, "cannot write in %s: %m", folder);
		unlink(file_path);
	}
	close(file);
	return written;
}

static bool create(const struct policy *policy, const char *first_line, struct policy_error *error)
{
	char path[PATH_MAX];
	int folder = policy_open_log_dir(policy, path, error);

	if (folder < 0)
		return false;
	log_prune(folder);
	close(folder);
	return create_in(path, first_line, error);
}

bool log_file_create(const struct policy *policy, const char *first_line,
                     struct policy_error *error)
{
	pthread_mutex_lock(&file_lock);
	bool exists = file_path[0] || create(policy, first_line, error);

	if (!exists)
		file_path[0] = '\0';
	pthread_mutex_unlock(&file_lock);
	return exists;
}

static bool append(const char *line, bool past_cap)
{
	int file = open(file_path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (file < 0)
		return true;

	off_t end = lseek(file, 0, SEEK_END);
	bool fits = past_cap || end + strlen(line) <= LOG_FILE_MAX;

	if (fits)
		write_whole(file, end, line);
	close(file);
	return fits;
}

bool log_file_append(const char *line, bool past_cap)
{
	bool fits = true;

	pthread_mutex_lock(&file_lock);
	if (file_path[0] && (past_cap || !file_is_full))
		fits = append(line, past_cap);
	file_is_full |= !fits;
	pthread_mutex_unlock(&file_lock);
	return fits;
}

void log_file_path(char path[PATH_MAX])
{
	pthread_mutex_lock(&file_lock);
	memcpy(path, file_path, PATH_MAX);
	pthread_mutex_unlock(&file_lock);
}

void log_file_forget(void)
{
	/* A thread that the child does not have may have held the lock. */
	pthread_mutex_init(&file_lock, nullptr);
	file_path[0] = '\0';
	file_is_full = false;
}
