/* Hands each step to its thread. The threads are ordered by the host alone, unseen by the driver.
 */
#include "tests/random/actions.h"

#include <pthread.h>
#include <semaphore.h>

static const struct sequence *running;
static unsigned next;
static sem_t turns[THREADS], turn_over;

static void *take_turns(void *argument)
{
	unsigned thread = (uintptr_t)argument;

	actions_join(thread);
	while (!sem_post(&turn_over) && !sem_wait(&turns[thread]) && next < running->count)
		actions_take(next, running->steps[next]);
	return nullptr;
}

void sequence_run(const struct sequence *sequence, struct setting setting)
{
	pthread_t threads[THREADS];

	running = sequence;
	actions_start(setting);
	sem_init(&turn_over, 0, 0);
	for (uintptr_t i = 0; i < THREADS; i++) {
		sem_init(&turns[i], 0, 0);
		EXPECT_EQ(pthread_create(&threads[i], nullptr, take_turns, (void *)i), 0);
		sem_wait(&turn_over);
	}
	for (next = 0; next < sequence->count; next++) {
		sem_post(&turns[sequence->steps[next].thread]);
		sem_wait(&turn_over);
	}
	/* The threads end first, so that waits must find the work of streams that went with them.
	 */
	for (unsigned i = 0; i < THREADS; i++) {
		sem_post(&turns[i]);
		pthread_join(threads[i], nullptr);
	}
	actions_finish();
}
