#include "shim/log/quiet.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

#define WRITE_SIGNAL_COUNT (sizeof(write_signals) / sizeof(*write_signals))

void quiet_enter(struct quiet *quiet)
{
	sigset_t blocked;

	quiet->saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &quiet->cancel_state);
	sigemptyset(&blocked);
	for (size_t i = 0; i < WRITE_SIGNAL_COUNT; i++)
		sigaddset(&blocked, write_signals[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &quiet->mask);
	sigpending(&quiet->pending);
}

static void discard_signal(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	TEMP_FAILURE_RETRY(sigtimedwait(&only, nullptr, &(struct timespec){}));
}

void quiet_leave(const struct quiet *quiet)
{
	/* A signal that was already pending is the program's. */
	for (size_t i = 0; i < WRITE_SIGNAL_COUNT; i++)
		if (!sigismember(&quiet->pending, write_signals[i]))
			discard_signal(write_signals[i]);
	pthread_sigmask(SIG_SETMASK, &quiet->mask, nullptr);
	pthread_setcancelstate(quiet->cancel_state, nullptr);
	errno = quiet->saved_errno;
}
