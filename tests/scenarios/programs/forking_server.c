/*
 * Serves three requests over socket pairs, each in a forked child, and never uses CUDA. Every
 * process says how many threads and descriptors it has, and whether the driver is loaded.
 */
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_matches(const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, nullptr, &found))
		return 0;
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

static void describe(int descriptor, const char *who)
{
	dprintf(descriptor, "%s: %zu threads, %zu descriptors, driver %s, puts %s\n", who,
	        count_matches("/proc/self/task/*"), count_matches("/proc/self/fd/*"),
	        dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "absent",
	        dlsym(RTLD_NEXT, "puts") ? "found" : "missing");
}

static int serve_one(void)
{
	char reply[256];
	int ends[2];
	int status = 1;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 1;
	if (fork() == 0) {
		describe(ends[1], "worker");
		_exit(0);
	}
	close(ends[1]);
	wait(&status);
	dprintf(STDOUT_FILENO, "%.*s", (int)read(ends[0], reply, sizeof(reply)), reply);
	close(ends[0]);
	return status;
}

int main(void)
{
	for (int request = 0; request < 3; request++)
		if (serve_one())
			return 1;
	describe(STDOUT_FILENO, "server");
	return 0;
}
