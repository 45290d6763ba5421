#include "shim/rebind/handle.h"

#include "shim/driver.h"
#include "shim/rebind/call.h"
#include "shim/rebind/imports.h"
#include "shim/rebind/place.h"
#include "shim/rebind/rebind.h"

#include <stdlib.h>
#include <utlist.h>

struct table handle_table;

/* Holds no passive handle, so that a library may make those while a handle is locked. */
static struct handle *active;
static pthread_mutex_t active_lock = PTHREAD_MUTEX_INITIALIZER;
/* Guards `creations`, from the lookup to the change of the table. It comes before active_lock. */
static pthread_mutex_t creations_lock = PTHREAD_MUTEX_INITIALIZER;

const void *handle_key(const struct library *library, enum family_id family, const void *real)
{
	if (family != FAMILY_CUFFT)
		return real;

	/* It is odd, so it is no other family's handle. */
	uintptr_t number = (uint32_t)(uintptr_t)real;

	return (void *)(((uintptr_t)library->object ^ number << 48 ^ number >> 16 << 1) | 1);
}

static void free_record(struct handle *handle)
{
	pthread_mutex_destroy(&handle->lock);
	free(handle);
}

/* Returns the handle's twins. */
static struct instance *withdraw(struct handle *handle)
{
	struct instance *twins = nullptr;

	table_take(&handle_table, handle_key(handle->library, handle->family, handle->own.real));
	if (handle->listed) {
		pthread_mutex_lock(&active_lock);
		DL_DELETE(active, handle);
		twins = handle->twins;
		pthread_mutex_unlock(&active_lock);
	}
	free_record(handle);
	return twins;
}

static void destroy_twins(struct instance *twins)
{
	for (struct instance *twin = twins, *next; twin; twin = next) {
		struct visit visit = place_visit(twin->context);

		if (!visit.error)
			call_library(twin->library, twin->destroy, twin->real, nullptr, nullptr);
		place_leave(visit);
		next = twin->next;
		free(twin);
	}
}

static void add_record(struct library *library, enum family_id family, void *real,
                       CUcontext context, bool passive)
{
	const void *key = handle_key(library, family, real);
	struct handle *earlier = table_find(&handle_table, key);
	struct handle *handle = calloc(1, sizeof(*handle));

	/* One creation can pass by twice: at an interposer, and then at the library behind it. */
	if (earlier)
		destroy_twins(withdraw(earlier));
	if (!handle)
		return;
	handle->library = library;
	handle->family = family;
	handle->passive = passive;
	handle->listed = !passive;
	handle->creations = 1;
	handle->own = (struct instance){.real = real, .context = context};
	pthread_mutex_init(&handle->lock, nullptr);
	handle->direct = context;
	if (!table_put(&handle_table, key, handle)) {
		free_record(handle);
	} else if (!passive) {
		pthread_mutex_lock(&active_lock);
		DL_APPEND(active, handle);
		pthread_mutex_unlock(&active_lock);
	}
}

void handle_add(struct library *library, enum family_id family, void *real, CUcontext context,
                bool passive)
{
	if (!families[family].repeats) {
		add_record(library, family, real, context, passive);
		return;
	}
	if (passive)
		return;
	pthread_mutex_lock(&creations_lock);

	struct handle *earlier = table_find(&handle_table, real);

	if (earlier && earlier->family == family)
		earlier->creations++;
	else
		add_record(library, family, real, context, false);
	pthread_mutex_unlock(&creations_lock);
}

void handle_remove(struct handle *handle)
{
	if (!families[handle->family].repeats) {
		destroy_twins(withdraw(handle));
		return;
	}
	pthread_mutex_lock(&creations_lock);

	struct instance *twins = --handle->creations ? nullptr : withdraw(handle);

	pthread_mutex_unlock(&creations_lock);
	destroy_twins(twins);
}

static struct instance **twin_link(struct handle *handle, CUcontext context)
{
	struct instance **link = &handle->twins;

	while (*link && (*link)->context != context)
		link = &(*link)->next;
	return link;
}

static struct instance *make_twin(struct handle *handle)
{
	struct instance *twin = calloc(1, sizeof(*twin));

	if (!twin)
		return nullptr;

	/* Creation allocates, which a capture in progress would otherwise forbid. */
	struct driver_scope scope = driver_enter(nullptr);
	int status = call_library(handle->library, families[handle->family].create, &twin->real,
	                          nullptr, nullptr);

	driver_leave(scope);
	if (status) {
		free(twin);
		return nullptr;
	}
	twin->library = handle->library;
	twin->destroy = families[handle->family].destroy;
	twin->context = place_current();
	LL_PREPEND(handle->twins, twin);
	handle->travelled = true;
	return twin;
}

struct instance *handle_instance(struct handle *handle, CUcontext context)
{
	if (!handle->orphaned && context == handle->own.context)
		return &handle->own;
	return *twin_link(handle, context) ?: make_twin(handle);
}

void *handle_original(void *real)
{
	struct handle *handle;
	void *original = real;

	pthread_mutex_lock(&active_lock);
	DL_FOREACH(active, handle) {
		pthread_mutex_lock(&handle->lock);
		for (const struct instance *twin = handle->twins; twin; twin = twin->next)
			if (twin->real == real)
				original = handle->own.real;
		pthread_mutex_unlock(&handle->lock);
	}
	pthread_mutex_unlock(&active_lock);
	return original;
}

int handle_replay_settings(struct handle *handle, struct instance *instance)
{
	if (instance->settings_version == handle->settings_version)
		return 0;
	for (unsigned i = 0; i < handle->setting_count; i++) {
		struct setting setting = handle->settings[i];
		int status = call_library(handle->library, setting.setter, instance->real,
		                          setting.value, nullptr);

		if (status)
			return status;
	}
	instance->settings_version = handle->settings_version;
	return 0;
}

/* With a workspace on another GPU, the instance keeps the one that the library gave it. */
static bool workspace_fits(const struct handle *handle)
{
	return handle->has_workspace &&
	       (!handle->workspace_size || place_is_local(handle->workspace));
}

int handle_replay_stream(struct handle *handle, struct instance *instance, CUstream stream)
{
	if (instance->stream_version == handle->stream_version && instance->stream == stream)
		return 0;

	struct driver_scope scope = driver_enter(nullptr);
	int status = call_library(handle->library, families[handle->family].set_stream,
	                          instance->real, stream, nullptr);

	if (!status && workspace_fits(handle))
		status = call_library(handle->library, FUNCTION_cublasSetWorkspace_v2,
		                      instance->real, handle->workspace, handle->workspace_size);
	driver_leave(scope);
	if (!status) {
		instance->stream_version = handle->stream_version;
		instance->stream = stream;
	}
	return status;
}

void handle_note_direct_work(struct handle *handle)
{
	if (handle->direct && !handle->stream_context) {
		handle->last_context = handle->own.context;
		handle->last_stream = handle->stream;
	}
}

void handle_settle(struct handle *handle)
{
	const struct instance *own = &handle->own;
	bool at_home = (!handle->stream_context || handle->stream_context == own->context) &&
	               (!handle->last_context || handle->last_context == own->context);
	bool current =
		own->stream_version == handle->stream_version && own->stream == handle->stream;

	handle->direct = at_home && current && !handle->orphaned ? own->context : nullptr;
}

/* Returns the twin that the handle had there. */
static struct instance *lose_context(struct handle *handle, CUcontext context)
{
	struct instance **link = twin_link(handle, context);
	struct instance *twin = *link;

	if (twin)
		*link = twin->next;
	if (handle->own.context == context)
		handle->orphaned = true;
	if (handle->last_context == context)
		handle->last_context = nullptr;
	if (handle->stream_context == context) {
		handle->stream_context = nullptr;
		handle->stream = nullptr;
	}
	/* The workspace may go with the context, so the next call looks at it again. */
	if (handle->has_workspace && (twin || handle->twins))
		handle->stream_version++;
	handle_settle(handle);
	return twin;
}

void rebind_forget_context(CUcontext real)
{
	struct instance *doomed = nullptr;
	struct handle *handle;

	pthread_mutex_lock(&active_lock);
	DL_FOREACH(active, handle) {
		pthread_mutex_lock(&handle->lock);

		struct instance *twin = lose_context(handle, real);

		pthread_mutex_unlock(&handle->lock);
		if (twin)
			LL_PREPEND(doomed, twin);
	}
	pthread_mutex_unlock(&active_lock);
	destroy_twins(doomed);
	imports_forget_context(real);
}
