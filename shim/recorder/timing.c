#include "shim/recorder/timing.h"

#include "shim/driver.h"
#include "shim/recorder/markers.h"

static pthread_mutex_t origins_lock = PTHREAD_MUTEX_INITIALIZER;
/* Events, by real context. */
static struct table origins;

static SLOW_PATH void add_origin(struct track *track)
{
	pthread_mutex_lock(&origins_lock);

	CUevent origin = table_find(&origins, track->context) ? nullptr : markers_record(track);

	if (origin && !table_put(&origins, track->context, origin))
		markers_put_back(track, origin);
	pthread_mutex_unlock(&origins_lock);
}

void timing_start(struct track *track, uint64_t index)
{
	if (!table_find(&origins, track->context))
		add_origin(track);
	track->starts[index & track->mask] = markers_record(track);
}

void timing_drop_start(struct track *track, uint64_t index)
{
	markers_put_back(track, track->starts[index & track->mask]);
	track->starts[index & track->mask] = nullptr;
}

static int64_t nanoseconds(float milliseconds)
{
	return (int64_t)((double)milliseconds * 1e6 + 0.5);
}

static CUresult read_entry(struct track *track, uint64_t index)
{
	struct ring_entry *entry = track_entry(track, index);
	const struct ring_entry *last = track_entry(track, index - 1);
	bool follows = index > track->shared->first && last->is_timed;
	CUevent from = follows ? track->markers[(index - 1) & track->mask]
	                       : table_find(&origins, track->context);
	CUevent start = track->starts[index & track->mask];
	CUevent end = track->markers[index & track->mask];
	float idle_ms;

	if (!from || !start || !end)
		return CUDA_ERROR_INVALID_HANDLE;

	CUresult result = driver.cuEventElapsedTime(&idle_ms, from, start)
	                          ?: driver.cuEventElapsedTime(&entry->device_ms, start, end);

	if (!result) {
		entry->device_start_ns =
			nanoseconds(idle_ms) +
			(follows ? last->device_start_ns + nanoseconds(last->device_ms) : 0);
		entry->is_timed = true;
	}
	return result;
}

void timing_read(struct track *track)
{
	while (track->timed < track->shared->done &&
	       read_entry(track, track->timed) != CUDA_ERROR_NOT_READY)
		track->timed++;
}

void timing_forget_context(CUcontext real)
{
	CUevent origin = table_take(&origins, real);

	if (origin)
		driver.cuEventDestroy_v2(origin);
}
