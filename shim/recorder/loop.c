#include "shim/recorder/loop.h"

#include "shim/helper.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000

bool loop_wait(sem_t *semaphore, uint64_t nanoseconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	nanoseconds += deadline.tv_nsec;
	deadline.tv_sec += (time_t)(nanoseconds / SECOND);
	deadline.tv_nsec = (long)(nanoseconds % SECOND);
	return !TEMP_FAILURE_RETRY(sem_timedwait(semaphore, &deadline));
}

static void *run(void *argument)
{
	struct loop *loop = argument;

	while (!loop_wait(&loop->stop_asked, loop->period_ns))
		loop->round(false);
	loop->round(true);
	sem_post(&loop->stopped);
	return nullptr;
}

bool loop_start(struct loop *loop, const char *name, void (*round)(bool is_last),
                uint64_t period_ns)
{
	loop->round = round;
	loop->period_ns = period_ns;
	sem_init(&loop->stop_asked, 0, 0);
	sem_init(&loop->stopped, 0, 0);
	loop->is_running = helper_start(name, run, loop);
	return loop->is_running;
}

void loop_stop(struct loop *loop)
{
	if (loop->is_running && !sem_post(&loop->stop_asked))
		loop_wait(&loop->stopped, SECOND);
}
