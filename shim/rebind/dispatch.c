/*
 * Where every stub arrives. A handle at home costs one lookup and one comparison, and takes no
 * lock. A handle that we did not see made is only forwarded.
 */
#include "shim/contexts/context.h"
#include "shim/guard/guard.h"
#include "shim/rebind/algorithm.h"
#include "shim/rebind/object.h"
#include "shim/rebind/place.h"
#include "shim/rebind/rebind.h"
#include "shim/rebind/report.h"
#include "shim/rebind/roles.h"
#include "shim/rebind/workspace.h"

/* NOT_INITIALIZED in most of the libraries, and an error in all. */
#define STATUS_NO_LIBRARY 1

atomic_uint rebind_watched;

static bool creates(enum role role)
{
	return role == ROLE_CREATE || role == ROLE_CREATE_UNPLACED || role == ROLE_CREATE_UNBOUND;
}

static bool takes_handle(enum role role)
{
	return !creates(role) && role < ROLE_SET_ATTRIBUTE;
}

static bool is_from_library(const struct call *call)
{
	return rebind_inside_library() || object_recall(call->frame->caller)->object.is_vendor;
}

static struct outcome role_create(const struct call *call)
{
	enum family_id family = call->function->family;
	enum role role = call->function->role;
	void **made = *call_word(call, 0);
	bool passive = role == ROLE_CREATE_UNBOUND || is_from_library(call);
	int status = call_run(call);

	if (status || !made)
		return call_return(status);

	void *real = family == FAMILY_CUFFT ? (void *)(intptr_t)(*(int *)made) : *made;
	CUcontext context = role == ROLE_CREATE && !passive ? place_current() : nullptr;

	handle_add(call->library, family, real, context, passive);
	return call_return(0);
}

/* The record goes first, as another thread may be given the same address at once. */
static struct outcome role_destroy(const struct call *call, struct handle *handle)
{
	pthread_mutex_lock(&handle->lock);

	bool orphaned = handle->orphaned;
	CUcontext home = handle->own.context;

	pthread_mutex_unlock(&handle->lock);
	handle_remove(handle);
	if (orphaned)
		return call_return(0);

	struct visit visit = place_visit(home);
	int status = call_run(call);

	place_leave(visit);
	return call_return(status);
}

static struct outcome play_role(struct call *call, struct handle *handle)
{
	enum role role = call->function->role;

	if (creates(role))
		return role_create(call);
	/* A library's own creations of such a handle were not counted. */
	if (role == ROLE_DESTROY && families[call->function->family].repeats &&
	    is_from_library(call))
		return call_forward(call);
	if (role == ROLE_DESTROY && handle)
		return role_destroy(call, handle);
	if (rebind_inside_library() || (takes_handle(role) && (!handle || handle->passive)))
		return call_forward(call);

	switch (role) {
	case ROLE_UNBIND:
		handle->passive = true;
		return call_forward(call);
	case ROLE_SET_STREAM:
		return role_set_stream(call, handle);
	case ROLE_GET_STREAM:
		return role_get_stream(call, handle);
	case ROLE_SET_WORKSPACE:
		workspace_replace(call);
		return role_setting(call, handle);
	case ROLE_SET:
	case ROLE_GET:
		return role_setting(call, handle);
	case ROLE_SET_ATTRIBUTE:
		return role_set_attribute(call);
	case ROLE_GET_ATTRIBUTE:
		return role_get_attribute(call);
	case ROLE_DESTROY_DESCRIPTOR:
		return role_destroy_descriptor(call);
	case ROLE_FINALIZE:
		return call_return(call_run(call));
	default:
		return role_work(call, handle);
	}
}

static bool resolve(struct call *call, struct library *library)
{
	call->library = library;
	call->target = library ? library_function(library, call->id) : nullptr;
	return call->target;
}

static __attribute__((noinline)) struct outcome dispatch_slowly(unsigned bank, enum function_id id,
                                                                struct frame *frame)
{
	const struct function *function = &functions[id];
	struct call call = {.id = id, .function = function, .frame = frame};
	void *real = *frame_word(frame, function->handle_word);
	bool numbered = function->family == FAMILY_CUFFT;
	struct handle *handle = nullptr;

	if (creates(function->role))
		object_forget_all();
	if (takes_handle(function->role) && !numbered)
		handle = table_find(&handle_table, real);
	if (!resolve(&call, library_of_bank(bank, id)) &&
	    !resolve(&call, handle ? handle->library : nullptr) &&
	    !resolve(&call, library_of_caller(frame->caller, id))) {
		report_missing(id);
		return call_return(STATUS_NO_LIBRARY);
	}
	if (takes_handle(function->role) && numbered)
		handle = table_find(&handle_table, handle_key(call.library, FAMILY_CUFFT, real));
	return play_role(&call, handle);
}

static inline bool is_at_home(struct handle *handle, const struct function *function)
{
	CUcontext direct = atomic_load_explicit(&handle->direct, memory_order_acquire);

	if (rebind_watches(function->traits) ||
	    unlikely(load_relaxed(&handle->travelled) && function->stream_word))
		return false;
	return likely(direct && this_thread && direct == context_current_real()) &&
	       !guard_is_scanning();
}

/* Null unless the call needs nothing from us. It makes no call, so it saves no registers. */
static inline void *direct_target(unsigned bank, enum function_id id, const struct frame *frame)
{
	const struct function *function = &functions[id];
	void *found;

	if (unlikely(function->role != ROLE_WORK) ||
	    !table_try_find(&handle_table, frame->registers[function->handle_word], &found))
		return nullptr;

	struct handle *handle = found;

	if (unlikely(!handle || !is_at_home(handle, function)))
		return nullptr;
	return load_relaxed(&(bank ? library_of_bank(bank, id) : handle->library)->addresses[id]);
}

struct outcome rebind_dispatch(unsigned stub, struct frame *frame)
{
	unsigned bank = stub >> STUB_BANK_SHIFT;
	enum function_id id = stub & ((1U << STUB_BANK_SHIFT) - 1);
	void *target = direct_target(bank, id, frame);

	frame->id = id;
	if (unlikely(!target))
		return dispatch_slowly(bank, id, frame);

	int status = call_inside(target, frame, functions[id].words);

	return algorithm_was_refused(id, status) ? dispatch_slowly(bank, id, frame)
	                                         : call_return(status);
}
