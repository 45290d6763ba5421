/* A thread of the recorder that does one thing again and again. */
#pragma once

#include <semaphore.h>
#include <stdint.h>

struct loop {
	void (*round)(bool is_last);
	uint64_t period_ns;
	bool is_running;
	sem_t stop_asked;
	sem_t stopped;
};

bool loop_start(struct loop *loop, const char *name, void (*round)(bool is_last),
                uint64_t period_ns);

/* Has it do one more round and end, if it was started. Waits for that for at most a second. */
void loop_stop(struct loop *loop);

/* False if the time ran out. */
bool loop_wait(sem_t *semaphore, uint64_t nanoseconds);
