#include "shim/tenant/watch.h"

#include "shim/helper.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_MS 20
/* Lets a script finish a row of appends, and outlasts a tick of the clock that stamps files. */
#define SETTLE_MS 10
/* A file that is missing or open for less than this is just being saved. */
#define PATIENCE_MS 200

#define WRITE_EVENTS (IN_MODIFY | IN_CLOSE_WRITE)

struct stamp {
	uint64_t device;
	uint64_t inode;
	int64_t size;
	struct timespec changed;
};

/* The folder's watch sees a new file from its first byte, and the file's sees through a bind mount.
 */
static struct lookout {
	int watch;
	bool has_writer;
} on_folder = {.watch = -1}, on_file = {.watch = -1};

static const char *watched;
static char real_path[PATH_MAX];
static int events = -1;

static struct stamp stamp;
static uint64_t stirred_at;
static bool is_pending;

static void look_at(struct lookout *lookout, const char *path, uint32_t mask)
{
	int watch = inotify_add_watch(events, path, mask);

	if (watch != lookout->watch) {
		inotify_rm_watch(events, lookout->watch);
		*lookout = (struct lookout){.watch = watch};
	}
}

static void follow_links(void)
{
	char path[PATH_MAX];

	if (!realpath(watched, path))
		return;
	on_folder.has_writer &= !strcmp(path, real_path);
	memcpy(real_path, path, sizeof(real_path));
	look_at(&on_file, path, WRITE_EVENTS);
	strrchr(path, '/')[1] = '\0';
	look_at(&on_folder, path, WRITE_EVENTS | IN_MOVED_TO | IN_DELETE | IN_EXCL_UNLINK);
}

static bool take_event(const struct inotify_event *event)
{
	bool is_write = event->mask & IN_MODIFY;

	if (event->mask & IN_Q_OVERFLOW)
		on_file.has_writer = on_folder.has_writer = false;
	else if (event->wd == on_file.watch)
		on_file.has_writer = is_write;
	else if (event->wd == on_folder.watch && event->len &&
	         !strcmp(event->name, basename(real_path)))
		on_folder.has_writer = is_write;
	else
		return false;
	return true;
}

static bool take_events(void)
{
	alignas(struct inotify_event) char buffer[4096];
	const struct inotify_event *event;
	bool any = false;

	for (ssize_t length; (length = read(events, buffer, sizeof(buffer))) > 0;)
		for (char *at = buffer; at < buffer + length; at += sizeof(*event) + event->len) {
			event = (const void *)at;
			any |= take_event(event);
		}
	return any;
}

static struct stamp take_stamp(void)
{
	struct stat status;

	if (stat(watched, &status) != 0)
		return (struct stamp){};
	return (struct stamp){status.st_dev, status.st_ino, status.st_size, status.st_ctim};
}

bool watch_stirred(void)
{
	struct stamp now = take_stamp();

	if (!take_events() && !memcmp(&now, &stamp, sizeof(now)))
		return false;
	follow_links();
	stamp = now;
	stirred_at = helper_milliseconds();
	is_pending = true;
	return true;
}

void watch_start(const char *path)
{
	watched = path;
	events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	watch_stirred();
}

static bool has_writer(void)
{
	return stamp.inode && (on_file.has_writer || on_folder.has_writer);
}

static unsigned time_to_settle(void)
{
	return stamp.inode && !has_writer() ? SETTLE_MS : PATIENCE_MS;
}

enum watch_news watch_poll(void)
{
	if (!watched || watch_stirred() || !is_pending ||
	    helper_milliseconds() - stirred_at < time_to_settle())
		return WATCH_NOTHING;
	is_pending = false;
	return has_writer() ? WATCH_UNFINISHED : WATCH_CHANGED;
}

int watch_pause_ms(void)
{
	if (!watched)
		return INT_MAX;
	return is_pending ? SETTLE_MS : POLL_MS;
}
