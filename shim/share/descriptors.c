#include "shim/share/descriptors.h"

#include "shim/share/report.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define DESCRIPTORS_MAX (1 << 20)
#define LOWEST_MAX 16384
#define LIMIT_STEP 256

static atomic_ullong kept[DESCRIPTORS_MAX / 64];
static int lowest;

/* With a limit that cannot be raised, the upper half is taken. */
static void choose_lowest(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	lowest = (int)MIN(MIN(limit.rlim_cur, limit.rlim_max / 2), LOWEST_MAX);
}

static bool raise_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) ||
	    limit.rlim_cur >= MIN(limit.rlim_max, DESCRIPTORS_MAX))
		return false;
	limit.rlim_cur = MIN(limit.rlim_cur + LIMIT_STEP, limit.rlim_max);
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

int descriptor_keep(int descriptor)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int moved;

	if (descriptor < 0)
		return -1;
	pthread_once(&once, choose_lowest);
	while ((moved = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest)) < 0 && raise_limit())
		continue;
	close(descriptor);
	if (moved >= 0 && moved < DESCRIPTORS_MAX) {
		kept[moved / 64] |= 1ULL << moved % 64;
		return moved;
	}
	if (moved >= 0)
		close(moved);
	report_stopped("the hard limit on open files is reached",
	               "each shared 2 MiB needs one; raise ulimit -Hn");
	return -1;
}

void descriptor_close(int descriptor)
{
	if (descriptor < 0)
		return;
	kept[descriptor / 64] &= ~(1ULL << descriptor % 64);
	close(descriptor);
}

void descriptors_close_all(void)
{
	for (int word = 0; word < (int)ARRAY_SIZE(kept); word++)
		while (kept[word])
			descriptor_close(64 * word + __builtin_ctzll(kept[word]));
}
