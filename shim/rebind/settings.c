/*
 * Setters and getters. They record what a twin must be told, and make no twin themselves while the
 * program's own instance lives: setting up another GPU's handle without switching is no fault.
 */
#include "shim/rebind/place.h"
#include "shim/rebind/roles.h"

/*
 * cuDNN checks the stream against the current context. A stream that the own instance cannot take
 * now is only recorded; the next work brings it to whichever instance runs.
 */
static bool own_takes_stream(const struct handle *handle, CUcontext stream_context)
{
	if (handle->orphaned)
		return false;
	return !handle->own.context || (stream_context ?: place_current()) == handle->own.context;
}

static void record_stream(struct handle *handle, CUstream stream, CUcontext context)
{
	handle_note_direct_work(handle);
	handle->stream = stream;
	handle->stream_context = context;
	handle->has_workspace = false;
	handle->stream_version++;
}

struct outcome role_set_stream(struct call *call, struct handle *handle)
{
	CUstream stream = *call_word(call, 1);
	CUcontext context = place_of_stream(stream);
	int status = 0;

	pthread_mutex_lock(&handle->lock);

	bool applied = own_takes_stream(handle, context);

	if (applied) {
		struct visit visit = place_visit(handle->own.context ? context : nullptr);

		status = call_run(call);
		place_leave(visit);
	}
	if (!status)
		record_stream(handle, stream, context);
	if (!status && applied) {
		handle->own.stream = stream;
		handle->own.stream_version = handle->stream_version;
	}
	handle_settle(handle);
	pthread_mutex_unlock(&handle->lock);
	return call_return(status);
}

struct outcome role_get_stream(struct call *call, struct handle *handle)
{
	CUstream *stream = *call_word(call, 1);

	if (!stream || handle->direct)
		return call_forward(call);
	pthread_mutex_lock(&handle->lock);
	*stream = handle->stream;
	pthread_mutex_unlock(&handle->lock);
	return call_return(0);
}

static void record_setting(struct handle *handle, struct instance *told, struct setting setting)
{
	unsigned i = 0;

	while (i < handle->setting_count && handle->settings[i].setter != setting.setter)
		i++;
	if (i == handle->setting_count)
		handle->setting_count++;
	handle->settings[i] = setting;
	told->settings_version = ++handle->settings_version;
}

static void record_workspace(struct handle *handle, struct instance *told, const struct call *call)
{
	bool was_current = told->stream_version == handle->stream_version;

	handle_note_direct_work(handle);
	handle->has_workspace = true;
	handle->workspace = *call_word(call, 1);
	handle->workspace_size = *call_word(call, 2);
	handle->stream_version++;

	/* Under another context it may be memory that this instance cannot reach. */
	if (was_current && told->context == place_current())
		told->stream_version = handle->stream_version;
	handle_settle(handle);
}

/* The instance that checks new values and answers getters. */
static struct instance *keeper_of(struct handle *handle)
{
	if (!handle->orphaned || families[handle->family].pinned)
		return &handle->own;
	return handle->twins ?: handle_instance(handle, place_current());
}

static int run_on_keeper(struct call *call, struct handle *handle, struct instance *keeper)
{
	int status = handle_replay_settings(handle, keeper) ?: call_run_on(call, keeper->real);

	if (!status && call->function->role == ROLE_SET)
		record_setting(handle, keeper, (struct setting){call->id, *call_word(call, 1)});
	if (!status && call->function->role == ROLE_SET_WORKSPACE)
		record_workspace(handle, keeper, call);
	return status;
}

struct outcome role_setting(struct call *call, struct handle *handle)
{
	pthread_mutex_lock(&handle->lock);

	struct instance *keeper = keeper_of(handle);
	int status = keeper ? run_on_keeper(call, handle, keeper) : call_failure(call);

	pthread_mutex_unlock(&handle->lock);
	return call_return(status);
}
