/*
 * cuDNN's backend descriptors. A graph or plan is built for the handle stored in it, so under
 * another context it is given the twin; reading the attribute back gives the program's handle.
 */
#include "shim/rebind/packs.h"
#include "shim/rebind/place.h"
#include "shim/rebind/report.h"
#include "shim/rebind/roles.h"

#include <cudnn.h>

/* The words of cudnnBackendSetAttribute and cudnnBackendGetAttribute. */
enum {
	WORD_DESCRIPTOR,
	WORD_ATTRIBUTE,
	WORD_TYPE,
	WORD_COUNT,
	WORD_SET_ELEMENTS,
	WORD_GET_ELEMENTS,
};

/* No attribute holds more than one handle. */
static void **handle_element(const struct call *call, unsigned word)
{
	bool is_handle = (int)(intptr_t)*call_word(call, WORD_TYPE) == CUDNN_TYPE_HANDLE;

	return is_handle && (intptr_t)*call_word(call, WORD_COUNT) > 0 ? *call_word(call, word)
	                                                               : nullptr;
}

static int set_as_given(const struct call *call)
{
	int status = call_run(call);

	if (!status)
		pack_note(*call_word(call, WORD_DESCRIPTOR),
		          (int)(intptr_t)*call_word(call, WORD_ATTRIBUTE),
		          (intptr_t)*call_word(call, WORD_COUNT),
		          *call_word(call, WORD_SET_ELEMENTS));
	return status;
}

struct outcome role_set_attribute(struct call *call)
{
	void **element = handle_element(call, WORD_SET_ELEMENTS);
	struct handle *handle = element ? table_find(&handle_table, *element) : nullptr;
	CUcontext current = handle && !handle->passive ? place_current() : nullptr;

	if (!current || (intptr_t)*call_word(call, WORD_COUNT) != 1)
		return call_return(set_as_given(call));
	pthread_mutex_lock(&handle->lock);

	const struct instance *instance = handle_instance(handle, current);
	CUcontext home = handle->orphaned ? nullptr : handle->own.context;
	void *real = instance ? instance->real : nullptr;

	pthread_mutex_unlock(&handle->lock);
	if (real == *element)
		return call_return(call_run(call));
	report_repair(call, real ? REPAIR_TWIN : REPAIR_FAILED, home, current);
	*call_word(call, WORD_SET_ELEMENTS) = &real;
	return call_return(real ? call_run(call) : call_failure(call));
}

struct outcome role_get_attribute(struct call *call)
{
	void **element = handle_element(call, WORD_GET_ELEMENTS);

	if (!element)
		return call_forward(call);

	int status = call_run(call);

	if (!status)
		*element = handle_original(*element);
	return call_return(status);
}

struct outcome role_destroy_descriptor(struct call *call)
{
	pack_forget(*call_word(call, WORD_DESCRIPTOR));
	return call_forward(call);
}
