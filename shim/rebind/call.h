/*
 * One intercepted call.
 *
 * The libraries call each other's public functions. While we call into one, the thread is marked
 * as inside, and such inner calls go straight through.
 */
#pragma once

#include "shim/rebind/library.h"
#include "shim/rebind/rebind.h"

struct call {
	enum function_id id;
	const struct function *function;
	struct frame *frame;
	struct library *library;
	/* The real function. */
	void *target;
};

static inline void **call_word(const struct call *call, unsigned word)
{
	return frame_word(call->frame, word);
}

static inline struct outcome call_forward(const struct call *call)
{
	return (struct outcome){.target = call->target};
}

static inline struct outcome call_return(int status)
{
	return (struct outcome){.status = status};
}

static inline int call_inside(void *target, const struct frame *frame, unsigned words)
{
	unsigned stack_words = words > FRAME_REGISTERS ? words - FRAME_REGISTERS : 0;

	if (unlikely(rebind_inside_library()))
		return frame_call(target, frame, stack_words);
	rebind_frame = frame;

	int status = frame_call(target, frame, stack_words);

	rebind_frame = nullptr;
	return status;
}

/* Calls the real function with the frame's arguments. */
int call_run(const struct call *call);

/* The same with another handle in place of the program's. */
int call_run_on(const struct call *call, void *handle);

/* A frame whose arguments can be changed. `stack` has room for the function's words. */
struct frame call_copy_frame(const struct call *call, void **stack);

/* Calls a function of up to three words. Returns -1 if the library lacks it. */
int call_library(struct library *library, enum function_id id, void *first, void *second,
                 void *third);

/* The status by which this call's library says that it could not run. */
int call_failure(const struct call *call);
