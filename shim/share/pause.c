#include "shim/share/pause.h"

#include "shim/helper.h"
#include "shim/lanes/capture.h"
#include "shim/lanes/hold.h"
#include "shim/log/log.h"
#include "shim/share/desk.h"

#include <sys/param.h>

#define MILLISECOND UINT64_C(1000000)
#define LIMIT_MS_FIRST 200
#define LIMIT_MS_MAX 3200
/* After a pause that ran out of time the process runs free, and twice as long after each further
 * one. */
#define REST_MS_FIRST 800
#define REST_MS_MAX 1800000

atomic_bool pause_is_on;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_exiting;

void share_lock(void)
{
	pthread_mutex_lock(&lock);
}

void share_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

bool share_lock_unless_exiting(void)
{
	share_lock();
	if (!is_exiting)
		return true;
	share_unlock();
	return false;
}

void share_note_exit(void)
{
	is_exiting = true;
}

/* No pause can begin while the lock is held, so a thread gets through between any two. */
SLOW_PATH void pause_enter_slowly(void)
{
	if (!process_is_on())
		log_stop(
			"out of memory, so a new thread's writes to shared weights cannot be followed");
	pause_leave();
	share_lock();
	this_thread->uses_pages = true;
	share_unlock();
}

static CUresult wait_for_threads(uint64_t deadline)
{
	unsigned attempts = 0;

	for (struct thread *thread = threads; thread; thread = thread->next) {
		while (thread->uses_pages) {
			if (helper_now() > deadline)
				return CUDA_ERROR_NOT_READY;
			hold_pause(&attempts);
		}
	}
	return CUDA_SUCCESS;
}

static CUresult await_event(CUevent event, uint64_t deadline)
{
	unsigned attempts = 0;
	CUresult result;

	while ((result = desk_poll(event)) == CUDA_ERROR_NOT_READY && helper_now() < deadline)
		hold_pause(&attempts);
	return result;
}

CUresult pause_wait_as_free(CUcontext context)
{
	struct driver_scope scope = driver_enter(context);
	CUdeviceptr token;
	CUresult result = driver_real.cuMemAlloc_v2(&token, 1) ?: driver_real.cuMemFree_v2(token);

	driver_leave(scope);
	return result;
}

static CUresult wait_for_desk(const struct desk *desk, bool is_capturing, uint64_t deadline)
{
	struct driver_scope scope = driver_enter(desk->context);
	CUresult result;
	CUevent event;

	if (is_capturing) {
		result = pause_wait_as_free(desk->context);
		if (!result && desk->is_equipped)
			result = driver.cuStreamSynchronize(desk->stream);
	} else if (!(result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))) {
		result = driver.cuCtxRecordEvent(desk->context, event)
		                 ?: await_event(event, deadline);
		if (!result && desk->is_equipped)
			result = driver.cuEventRecord(event, desk->stream)
			                 ?: await_event(event, deadline);
		driver.cuEventDestroy_v2(event);
	}
	driver_leave(scope);
	return result;
}

static CUresult begin(unsigned limit_ms, bool is_urgent)
{
	uint64_t deadline = helper_now() + limit_ms * MILLISECOND;

	pause_is_on = true;

	CUresult result = wait_for_threads(deadline);
	/* From here on no capture can begin. */
	bool is_capturing = captures_open;

	if (!result && is_capturing && !is_urgent)
		result = CUDA_ERROR_NOT_READY;
	DESKS_FOREACH(desk)
		if (!result && desk->context)
			result = wait_for_desk(desk, is_capturing, deadline);
	if (result)
		pause_end();
	return result;
}

CUresult pause_begin(void)
{
	static unsigned limit_ms = LIMIT_MS_FIRST;
	static unsigned rest_ms = REST_MS_FIRST;
	static uint64_t rested_at;

	if (captures_open || helper_now() < rested_at)
		return CUDA_ERROR_NOT_READY;

	CUresult result = begin(limit_ms, false);

	if (result)
		rested_at = helper_now() + rest_ms * MILLISECOND;
	rest_ms = result ? MIN(2 * rest_ms, REST_MS_MAX) : REST_MS_FIRST;
	limit_ms = result ? MIN(2 * limit_ms, LIMIT_MS_MAX) : limit_ms;
	return result;
}

CUresult pause_begin_urgently(unsigned limit_ms)
{
	return begin(limit_ms, true);
}

void pause_end(void)
{
	pause_is_on = false;
}

void pause_join(CUstream stream)
{
	CUgreenCtx green = nullptr;
	CUevent event;

	if (driver.cuStreamGetGreenCtx(stream, &green) || !green)
		return;

	struct driver_scope scope = driver_enter(nullptr);
	CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);

	if (!result) {
		DESKS_FOREACH(desk)
			if (!result && desk->is_equipped)
				result = driver_fence(stream, desk->stream, event);
		driver.cuEventDestroy_v2(event);
	}
	if (result)
		driver.cuStreamSynchronize(stream);
	driver_leave(scope);
}
