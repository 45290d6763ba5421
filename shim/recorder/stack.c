#include "shim/recorder/stack.h"

#include "recorder/describe.h"
#include "shim/rebind/object.h"
#include "shim/recorder/python.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define FRAMES_MAX 96
#define SETTLE_US 5000

/* In unwind.S: backtrace, as if called from where the registers were saved. */
int unwind_from(void **frames, int size, void *const *registers);

atomic_bool stacks_are_frozen;

SLOW_PATH void stacks_wait_for_thaw(void)
{
	while (stacks_are_frozen)
		usleep(SETTLE_US);
}

/*
 * After the sleep, a thread that left a call without seeing the flag shows that it has left. So
 * does one whose call was short, which leaves the threads that really wait.
 */
static void freeze(void)
{
	stacks_are_frozen = true;
	usleep(SETTLE_US);
}

static struct thread *find_waiting(uint32_t thread_id)
{
	struct thread *found = nullptr;

	for (struct thread *thread = threads; thread; thread = thread->next)
		if (thread->call && (!found || thread->id == thread_id))
			found = thread;
	return found;
}

static READS_UNLOCKED int unwind(struct stacks *stacks, const struct driver_call *call,
                                 void **frames)
{
	while (call->outer)
		call = call->outer;
	stacks->call = call->name;
	return unwind_from(frames, FRAMES_MAX, call->registers);
}

static void describe_frame(struct text *out, const char *frame)
{
	struct kernel_name name;
	Dl_info info = {};

	/* A return address may lie just past its function. */
	dladdr(frame - 1, &info);
	text_add(out, "%s", out->length ? "\n" : "");
	if (info.dli_sname) {
		symbol_demangle(info.dli_sname, &name);
		text_add_printable(out, name.brief);
		text_add(out, " in ");
	}
	text_add_printable(out, info.dli_fname ? basename(info.dli_fname) : "");
	text_add(out, "+%#lx", (uintptr_t)frame - (uintptr_t)info.dli_fbase);
}

/* The frames up to the last of a run of Cushion's own are those of the unwinding and the hook. */
static void describe_frames(struct text *out, void *const *frames, int count)
{
	uintptr_t own = object_at((void *)describe_frames).start;
	int i = 0;

	while (i < count && object_at(frames[i]).start != own)
		i++;
	while (i < count && object_at(frames[i]).start == own)
		i++;
	for (; i < count; i++)
		describe_frame(out, frames[i]);
}

void stacks_take(struct stacks *stacks, uint32_t thread_id)
{
	struct text native = text_in(stacks->native, sizeof(stacks->native));
	struct text python = text_in(stacks->python, sizeof(stacks->python));
	void *frames[FRAMES_MAX];

	freeze();

	struct thread *thread = find_waiting(thread_id);
	const struct driver_call *call = thread ? thread->call : nullptr;

	stacks->call = nullptr;

	int count = call ? unwind(stacks, call, frames) : 0;

	python_describe(&python, call ? thread->handle : 0);
	stacks_are_frozen = false;
	describe_frames(&native, frames, count);
}
