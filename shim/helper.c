#include "shim/helper.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

bool helper_start(const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	bool started = !pthread_create(&thread, nullptr, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, nullptr);
	if (started) {
		pthread_setname_np(thread, name);
		pthread_detach(thread);
	}
	return started;
}

uint64_t helper_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}
