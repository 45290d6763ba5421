/*
 * The loader only warns about a preload that it cannot use, and runs the program without it. So
 * everything that could go wrong is tried here first.
 */
#include "tools/cushion/preload.h"

#include "policy/folders.h"
#include "tools/cushion/command.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY_STEM "libcushion"
#define LIBRARY_NAME LIBRARY_STEM ".so"
#define SEPARATORS " :"

static bool find_in(const char *folder, const char *below, char library[PATH_MAX])
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, below) < PATH_MAX &&
	       realpath(path, library);
}

static bool find_library(char library[PATH_MAX])
{
	char folder[PATH_MAX];

	if (!realpath("/proc/self/exe", folder))
		return complain("cannot find this command's own folder: /proc/self/exe: %m");
	*strrchr(folder, '/') = '\0';
	if (find_in(folder, LIBRARY_NAME, library) ||
	    find_in(folder, "../lib/" LIBRARY_NAME, library))
		return true;
	return complain("%s is in neither %s nor its ../lib; run make, or copy it there",
	                LIBRARY_NAME, folder);
}

/* The loader splits LD_PRELOAD at spaces and colons, expands $LIB, and has no way to escape them.
 */
static bool can_be_preloaded(const char *path)
{
	return !strpbrk(path, SEPARATORS "$");
}

/* The link goes in the private run folder, never a shared one where others could replace it. */
static bool replace_with_link(char library[PATH_MAX])
{
	static struct policy defaults;
	struct policy_error error;
	char link[PATH_MAX], target[PATH_MAX];
	struct text name = text_in(link, sizeof(link));
	unsigned long hash = 0;

	policy_default_folders(&defaults);

	int folder = policy_open_run_dir(&defaults, &error);

	if (folder < 0)
		return complain("cannot make a link to %s: %s", library, error.message);
	close(folder);
	for (const char *c = library; *c; c++)
		hash = hash * 131 + (unsigned char)*c;
	text_add(&name, "%s/" LIBRARY_STEM "-%lx.so", defaults.run_dir, hash);
	if (!can_be_preloaded(link) || (symlink(library, link) != 0 && errno != EEXIST) ||
	    !realpath(link, target) || strcmp(target, library) != 0)
		return complain(
			"cannot preload %s or link to it from %s; move it to a path with no space, colon or $",
			library, link);
	memcpy(library, link, PATH_MAX);
	return true;
}

/* The loader touches pages past the end of a file that was cut short. */
static void report_truncated(int)
{
	static const char message[] =
		"cushion: cannot load " LIBRARY_NAME ": the file is incomplete\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(POLICY_EXIT_STATUS);
}

static bool try_loading(const char *library)
{
	sighandler_t previous = signal(SIGBUS, report_truncated);
	void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);

	signal(SIGBUS, previous);
	return handle || complain("cannot load %s: %s", LIBRARY_NAME, dlerror());
}

static bool is_cushion(const char *entry, size_t length)
{
	const char *slash = memrchr(entry, '/', length);
	const char *name = slash ? slash + 1 : entry;

	return text_starts_with(name, LIBRARY_NAME) || text_starts_with(name, LIBRARY_STEM "-");
}

/* Any copy already there is dropped, since two would hook each other. */
static bool append_to_preload(const char *library)
{
	const char *old = getenv("LD_PRELOAD") ?: "";
	size_t size = strlen(old) + strlen(library) + sizeof(":");
	char *buffer = malloc(size);

	if (!buffer)
		return complain("cannot set LD_PRELOAD: %m");

	struct text list = text_in(buffer, size);

	while (*(old += strspn(old, SEPARATORS))) {
		size_t length = strcspn(old, SEPARATORS);

		if (!is_cushion(old, length))
			text_add(&list, "%.*s%c", (int)length, old, old[length] ?: ':');
		old += length;
	}
	text_add(&list, "%s", library);

	bool set = setenv("LD_PRELOAD", buffer, true) == 0 || complain("cannot set LD_PRELOAD: %m");

	free(buffer);
	return set;
}

bool preload_library(void)
{
	char library[PATH_MAX] = "";

	return find_library(library) && (can_be_preloaded(library) || replace_with_link(library)) &&
	       try_loading(library) && append_to_preload(library);
}
