#include "shim/thread.h"

#include "shim/device.h"
#include "shim/driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CACHE_LINE 128

THREAD_LOCAL struct thread *this_thread;
_Atomic(struct thread *) threads;

static pthread_key_t exit_key;

static void retire(void *record)
{
	struct thread *thread = record;

	this_thread = nullptr;
	thread->merged = nullptr;
	thread->depth = 0;
	thread->call = nullptr;
	memset(thread->tracks, 0, sizeof(thread->tracks));
	thread->chose = thread->worked_unseen = false;
	for (int i = 0; i < device_count; i++) {
		thread->seats[i].ordered_in = thread->seats[i].worked_in = nullptr;
		thread->seats[i].mixed = false;
	}
	thread->taken = false;
}

static void create_exit_key(void)
{
	pthread_key_create(&exit_key, retire);
}

static struct thread *take_record(void)
{
	size_t size = sizeof(struct thread) + (device_count ?: 1) * sizeof(struct thread_seat);
	struct thread *thread;

	for (thread = threads; thread; thread = thread->next)
		if (!thread->taken && !atomic_exchange(&thread->taken, true))
			return thread;

	/* Every launch writes to the record, so it shares no cache line with another. */
	size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	thread = aligned_alloc(CACHE_LINE, size);
	if (!thread)
		return nullptr;
	memset(thread, 0, size);
	thread->taken = true;
	thread->next = threads;
	while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
		continue;
	return thread;
}

void thread_read_context(struct thread *thread)
{
	CUcontext before = thread->real;
	CUdevice ordinal;

	driver.cuCtxGetCurrent(&thread->real);
	if (device_count > 1 && thread->real && thread->real != before &&
	    !driver.cuCtxGetDevice(&ordinal))
		thread->seat = &thread->seats[ordinal];
}

struct thread_totals threads_total(int ordinal)
{
	struct thread_totals totals = {};

	for (struct thread *thread = threads; thread; thread = thread->next) {
		totals.launches += load_relaxed(&thread->seats[ordinal].launches);
		totals.graph_launches += load_relaxed(&thread->seats[ordinal].graph_launches);
	}
	return totals;
}

bool thread_enrol(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct thread *thread = take_record();

	if (!thread)
		return false;
	pthread_once(&once, create_exit_key);
	pthread_setspecific(exit_key, thread);
	thread->id = syscall(SYS_gettid);
	thread->handle = pthread_self();
	thread->real = nullptr;
	thread->seat = thread->seats;
	thread_read_context(thread);
	this_thread = thread;
	return true;
}
