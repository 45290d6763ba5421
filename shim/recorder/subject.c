#include "shim/recorder/subject.h"

#include "shim/caller.h"
#include "shim/launch/launch.h"
#include "shim/pointer.h"
#include "shim/rebind/rebind.h"
#include "shim/recorder/names.h"

#include <stdlib.h>

#define FIRST_RUNS 16
/* Sizes and times in nanoseconds reach this far, so a lower value must prove to be a pointer. */
#define NUMBERS_BELOW (1ULL << 44)

enum likelihood {
	PARAMETER,
	KNOWN_MEMBER,
	UNKNOWN_WORD,
	NULL_PARAMETER,
	NO_POINTER,
};

static pthread_mutex_t subjects_lock = PTHREAD_MUTEX_INITIALIZER;
/* By call site and function. */
static struct table library_calls;

void subject_publish(struct subject *subject, const struct subject *learnt)
{
	pthread_mutex_lock(&subjects_lock);
	if (!subject->is_known) {
		subject->name = learnt->name;
		subject->is_risky = learnt->is_risky;
		subject->first_runs = FIRST_RUNS;
		subject->pointer_count = learnt->pointer_count;
		subject->whole_count = learnt->whole_count;
		memcpy(subject->pointers, learnt->pointers, sizeof(subject->pointers));
		subject->is_known = true;
	}
	pthread_mutex_unlock(&subjects_lock);
}

/* Layouts carry no types, so this goes by the values of one launch. Null may be an option. */
static enum likelihood likelihood_of(const struct kernel_word *word, CUdeviceptr value)
{
	if (!subject_is_address(value))
		return word->is_whole && !value ? NULL_PARAMETER : NO_POINTER;
	if (word->is_whole && value >= NUMBERS_BELOW)
		return PARAMETER;
	if (!pointer_describe(value).is_known)
		return UNKNOWN_WORD;
	return word->is_whole ? PARAMETER : KNOWN_MEMBER;
}

static void choose_pointers(struct subject *subject, const struct kernel_layout *layout,
                            const struct launch_arguments *arguments)
{
	for (enum likelihood wanted = PARAMETER; wanted < NO_POINTER; wanted++) {
		for (const struct kernel_word *word = layout->words;
		     word < layout->words + layout->count &&
		     subject->pointer_count < SUBJECT_POINTERS_MAX;
		     word++)
			if (likelihood_of(word, launch_word(arguments, word)) == wanted)
				subject->pointers[subject->pointer_count++] = *word;
		if (wanted == PARAMETER)
			subject->whole_count = subject->pointer_count;
	}
}

SLOW_PATH void subject_learn_kernel(struct kernel *kernel, const struct launch *launch)
{
	const struct kernel_layout *layout = kernel_layout(kernel);
	struct launch_arguments arguments = launch_arguments(launch);
	struct subject learnt = {
		.name = names_add_name(kernel->symbol, caller_find().library,
	                               kernel->is_collective),
		.is_risky = kernel->is_collective || launch->call == LAUNCH_COOPERATIVE,
	};

	if (layout)
		choose_pointers(&learnt, layout, &arguments);
	subject_publish(&kernel->subject, &learnt);
}

SLOW_PATH void subject_learn_function(struct subject *subject)
{
	const char *function = subject->function;

	subject_publish(subject, &(struct subject){
					 .name = names_add_name(function, nullptr, false),
					 .is_risky = strstr(function, "WaitValue") ||
	                                             strstr(function, "WaitExternal") ||
	                                             strstr(function, "BatchMemOp"),
				 });
}

/* The kernels of the solvers wait for each other's blocks, in an order that the data decides. */
static SLOW_PATH struct subject *add_library_call(const void *key)
{
	const char *function = rebind_function_name(rebind_frame->id);
	struct caller caller;
	bool has_caller = caller_at(rebind_frame->caller, &caller);
	uint32_t name = names_add_name(function, has_caller ? caller.library : nullptr, false);

	pthread_mutex_lock(&subjects_lock);

	struct subject *subject = table_find(&library_calls, key);

	if (!subject && (subject = calloc(1, sizeof(*subject)))) {
		subject->name = name;
		subject->is_risky = strstr(function, "cusparse") || strstr(function, "cusolver");
		if (!table_put(&library_calls, key, subject)) {
			free(subject);
			subject = nullptr;
		}
	}
	pthread_mutex_unlock(&subjects_lock);
	return subject;
}

const struct subject *subject_of_library_call(void)
{
	const void *key =
		(void *)((uintptr_t)rebind_frame->caller ^ (rebind_frame->id + 1UL) << 48);

	return table_find(&library_calls, key) ?: add_library_call(key);
}
