#include "shim/caller.h"

#include "shim/rebind/object.h"

#include <errno.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

constexpr int FRAMES_MAX = 48;

static bool only_forwards(const char *library)
{
	static const char *const prefixes[] = {"libcuda.so", "libcudart", "libffi"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(library, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

bool caller_at(const void *address, struct caller *caller)
{
	struct object object = object_at(address);

	if (!object.path || object.start == object_at((void *)caller_at).start ||
	    only_forwards(basename(object.path)))
		return false;
	snprintf(caller->library, sizeof(caller->library), "%s",
	         *object.path ? basename(object.path) : program_invocation_short_name);
	return true;
}

[[gnu::noinline]] struct caller caller_find(void)
{
	struct caller caller = CALLER_UNKNOWN;
	void *frames[FRAMES_MAX];
	int count = backtrace(frames, ARRAY_SIZE(frames));
	int i = 0;

	/* Skip the frames below our caller, which may include a wrapper of backtrace. */
	while (i < count && frames[i] != __builtin_return_address(0))
		i++;
	while (i < count && !caller_at(frames[i], &caller))
		i++;
	return caller;
}

bool caller_includes(bool (*matches)(const char *path))
{
	void *frames[FRAMES_MAX];
	int count = backtrace(frames, ARRAY_SIZE(frames));

	for (int i = 0; i < count; i++)
		if (matches(object_at(frames[i]).path ?: ""))
			return true;
	return false;
}
