/* The frame around every driver call: settings, initialisation, the lock and reports. */
#include "tests/sim/context.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct settings settings;
thread_local struct thread thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end;
static atomic_bool initialized;
static bool forked;
static unsigned threads;
static atomic_uint races;

static struct {
	const char *function;
	CUresult result;
} planned_failure;

static int setting(const char *name, int fallback)
{
	const char *text = getenv(name);
	char *end;

	if (!text)
		return fallback;
	long value = strtol(text, &end, 10);
	if (end == text || *end || value < 0)
		core_die("%s must be a number, not \"%s\"", name, text);
	return (int)value;
}

static void after_fork(void)
{
	forked = initialized;
}

static void end_thread(void *)
{
	core_lock();
	context_make_current(nullptr);
	core_unlock();
}

[[gnu::constructor]] static void load(void)
{
	const char *race_mode = getenv("SIM_RACES");

	settings = (struct settings){
		.gpus = setting("SIM_GPUS", 1),
		.version = setting("SIM_DRIVER_VERSION", CUDA_VERSION),
		.peer = setting("SIM_PEER", 1),
		.common_memory = (size_t)setting("SIM_MEMORY", 0) << 20,
		.mps = setting("SIM_MPS", 0),
		.compute_mode = setting("SIM_COMPUTE_MODE", 0),
		.failure = getenv("SIM_FAIL"),
		.benchmark = setting("SIM_BENCHMARK", 0),
		.host_time = setting("SIM_HOST_TIME", 1),
		.keeps_up = setting("SIM_KEEPS_UP", 0),
		.count_races = race_mode && !strcmp(race_mode, "count"),
	};
	if (settings.gpus > GPUS_MAX)
		core_die("SIM_GPUS can be at most %d", GPUS_MAX);
	pthread_key_create(&thread_end, end_thread);
	pthread_atfork(nullptr, nullptr, after_fork);
}

static CUresult standing_failure(const char *function)
{
	size_t length = settings.failure ? strlen(function) : 0;

	if (!length || strncmp(settings.failure, function, length) != 0 ||
	    settings.failure[length] != ':')
		return CUDA_SUCCESS;
	while (!strcmp(settings.failure + length, ":hang"))
		pause();
	return strtol(settings.failure + length + 1, nullptr, 10);
}

/* The mock control program leaves this file for as long as its daemon runs. */
static void look_for_daemon(void)
{
	const char *pipes = getenv("CUDA_MPS_PIPE_DIRECTORY");
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/nvidia-cuda-mps-control.pid", pipes ?: "");
	settings.mps |= pipes && access(path, F_OK) == 0;
}

EXPORT CUresult cuInit(unsigned Flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	REQUIRE(!Flags, INVALID_VALUE);
	REQUIRE(!forked, NOT_INITIALIZED);
	REQUIRE(settings.gpus, NO_DEVICE);
	TRY(standing_failure(__func__));
	pthread_once(&once, look_for_daemon);
	initialized = true;
	return CUDA_SUCCESS;
}

EXPORT CUresult cuDriverGetVersion(int *driverVersion)
{
	REQUIRE(driverVersion, INVALID_VALUE);
	*driverVersion = settings.version;
	return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetCurrent(CUcontext *pctx)
{
	REQUIRE(initialized && !forked, NOT_INITIALIZED);
	REQUIRE(pctx, INVALID_VALUE);
	*pctx = thread.current;
	return CUDA_SUCCESS;
}

void core_lock(void)
{
	pthread_mutex_lock(&lock);
}

void core_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

CUresult call_begin(const char *name, bool per_thread)
{
	REQUIRE(initialized && !forked, NOT_INITIALIZED);
	REQUIRE(!thread.in_host_function, NOT_PERMITTED);
	TRY(standing_failure(name));
	core_lock();
	if (!thread.id) {
		thread.id = ++threads;
		pthread_setspecific(thread_end, &thread);
	}
	thread.call = name;
	thread.per_thread_call = per_thread;
	if (planned_failure.function && !strcmp(planned_failure.function, name)) {
		planned_failure.function = nullptr;
		return call_end(planned_failure.result);
	}
	return CUDA_SUCCESS;
}

CUresult call_end(CUresult result)
{
	core_unlock();
	return result;
}

CUresult call_missing(const char *name)
{
	fprintf(stderr, "simulator: %s is not simulated\n", name);
	return CUDA_ERROR_NOT_SUPPORTED;
}

void sim_fail_next(const char *function, CUresult result)
{
	core_lock();
	planned_failure.function = keep_copy(function, strlen(function) + 1);
	planned_failure.result = result;
	core_unlock();
}

uint64_t core_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void report(const char *format, va_list arguments)
{
	fprintf(stderr, "simulator: in %s: ", thread.call ? thread.call : "start-up");
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void core_die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	abort();
}

void core_race(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	races++;
	if (!settings.count_races)
		_exit(SIM_RACE_STATUS);
}

unsigned sim_race_count(void)
{
	return races;
}
