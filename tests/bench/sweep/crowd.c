#include "tests/bench/sweep/sweep.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define THREADS 8
#define ALLOCATIONS 1000
#define EVENTS 1000
#define MODULES 20

struct crowd crowd;

static sem_t has_worked;

static void *work_once_and_stay(void *unused)
{
	CHECK(cuCtxSetCurrent(crowd.primary));
	CHECK(kernel_launch(call_empty(), CU_STREAM_PER_THREAD));
	sem_post(&has_worked);
	pause();
	return unused;
}

static void add_thread(void)
{
	pthread_t thread;

	sem_init(&has_worked, 0, 0);
	EXPECT(!pthread_create(&thread, nullptr, work_once_and_stay, nullptr));
	sem_wait(&has_worked);
}

static void add_stream(void)
{
	CUstream stream = gpu_stream(crowd.stream_count % 2 ? CU_STREAM_NON_BLOCKING : 0);

	CHECK(kernel_launch(call_empty(), stream));
	crowd.streams[crowd.stream_count++] = stream;
}

static void add_context(void)
{
	crowd.contexts[crowd.context_count++] = gpu_context(0, 8);
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuCtxPopCurrent(nullptr));
}

void crowd_grow(bool with_contexts)
{
	CUdeviceptr address = 0;

	for (int i = 0; i < STREAMS_MAX / 10; i++)
		add_stream();
	for (int i = 0; i < THREADS; i++)
		add_thread();
	for (int i = 0; i < ALLOCATIONS; i++)
		CHECK(cuMemAlloc(&address, SMALL_BYTES));
	for (int i = 0; i < EVENTS; i++)
		gpu_event();
	for (int i = 0; i < MODULES; i++)
		CHECK(kernel_launch_function(kernel_function(KERNEL_READ_GLOBAL),
		                             call_read_global(address), nullptr));
	for (int i = 0; with_contexts && i < CONTEXTS_MAX / 10; i++)
		add_context();
	CHECK(cuCtxSynchronize());
}
