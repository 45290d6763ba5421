#include "shim/contexts/stack.h"

#include "shim/contexts/primary.h"
#include "shim/device.h"
#include "shim/driver.h"

#include <stdlib.h>

/* Work from before contexts were followed was done in the one that the thread is now leaving. */
static void remember_unseen_work(struct thread *thread)
{
	struct context *context = context_current();

	if (context && thread->worked_unseen) {
		struct thread_seat *seat = &thread->seats[context->device->ordinal];

		seat->ordered_in = seat->worked_in = context;
	}
	thread->worked_unseen = false;
}

static void refresh(struct thread *thread)
{
	remember_unseen_work(thread);
	thread_read_context(thread);
	thread->merged = thread->depth ? thread->stack[thread->depth - 1].merged : nullptr;
	thread->chose |= thread->merged != nullptr;
}

static void add_frame(struct thread *thread, struct context *context)
{
	thread->stack[thread->depth++] = (struct thread_frame){
		.merged = context_is_merged(context) ? context : nullptr,
		.switcher = thread->switcher,
	};
	refresh(thread);
}

CUresult stack_reserve(void)
{
	struct thread *thread = this_thread;

	if (thread->depth < thread->capacity)
		return CUDA_SUCCESS;

	unsigned capacity = 2 * thread->capacity + 4;
	struct thread_frame *stack = reallocarray(thread->stack, capacity, sizeof(*stack));

	if (!stack)
		return CUDA_ERROR_OUT_OF_MEMORY;
	thread->stack = stack;
	thread->capacity = capacity;
	return CUDA_SUCCESS;
}

void stack_note_push(void)
{
	add_frame(this_thread, nullptr);
}

void stack_note_pop(void)
{
	this_thread->depth -= this_thread->depth > 0;
	refresh(this_thread);
}

static CUresult make_current(CUcontext handle, bool replace)
{
	struct context *context = context_of(handle);
	CUcontext real = context ? context->real : primary_stand_in_for(handle);
	CUresult result =
		stack_reserve()
			?: (replace ? driver.cuCtxSetCurrent : driver.cuCtxPushCurrent_v2)(real);

	if (result)
		return result;
	this_thread->depth -= replace && this_thread->depth > 0;
	add_frame(this_thread, context);
	return CUDA_SUCCESS;
}

CUresult stack_push(CUcontext handle)
{
	return make_current(handle, false);
}

CUresult stack_set(CUcontext handle)
{
	if (handle)
		return make_current(handle, true);

	/* Setting the null context pops one entry. */
	CUresult result = driver.cuCtxSetCurrent(nullptr);

	if (!result)
		stack_note_pop();
	return result;
}

CUresult stack_pop(CUcontext *handle)
{
	CUresult result = driver.cuCtxPopCurrent_v2(handle);

	if (result)
		return result;
	if (handle && this_thread->merged)
		*handle = this_thread->merged->handle;
	stack_note_pop();
	return CUDA_SUCCESS;
}

struct caller stack_switcher(void)
{
	struct thread *thread = this_thread;
	struct context *context = context_current();
	struct caller caller = context ? context->opener : CALLER_UNKNOWN;

	if (thread->depth)
		caller_at(thread->stack[thread->depth - 1].switcher, &caller);
	return caller;
}
