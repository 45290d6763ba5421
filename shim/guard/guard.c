/* Decides what happens to work that has a pointer on another GPU, and says so. */
#include "shim/guard/guard.h"

#include "shim/device.h"
#include "shim/guard/pages.h"
#include "shim/guard/survey.h"
#include "shim/lanes/capture.h"
#include "shim/launch/report.h"
#include "shim/process.h"

#include <stdio.h>

#define REMEDY "Make that GPU current first, with a device guard or cudaSetDevice"

atomic_bool guard_scanning;

struct suspect {
	/* One of these is null. */
	struct kernel *kernel;
	const char *call;
	const struct context *used;
	struct words words;
	struct survey survey;
};

bool guard_repairs(void)
{
	return process_policy.guard == POLICY_GUARD_FIX ||
	       process_policy.guard == POLICY_GUARD_STRICT;
}

/* Beside a local pointer, only a whole parameter could lead to anything being done. */
static inline bool looks_wrong(const struct words *words, int gpu)
{
	bool has_local = false;
	bool has_foreign = false;

	for (unsigned i = 0; i < words->count; i++) {
		int found = pages_gpu_of(words_at(words, i));

		has_local |= found == gpu;
		if (unlikely(found >= 0 && found != gpu)) {
			if (words_is_whole(words, i))
				return true;
			has_foreign = true;
		}
	}
	return has_foreign && !has_local;
}

static bool is_all_on_other(const struct survey *survey)
{
	return !survey->local && !survey->has_several_others;
}

static void report(const struct suspect *suspect, const char *event, const char *outcome,
                   const char *reason)
{
	const struct survey *survey = &suspect->survey;
	int used = suspect->used->device->ordinal;
	int other = survey->other->device->ordinal;
	uint64_t key =
		(suspect->kernel ? (uintptr_t)suspect->kernel->handle : (uintptr_t)suspect->call) ^
		(uint64_t)used << 56 ^ (uint64_t)other << 48;
	char where[96];

	if (!log_first(event, key))
		return;
	if (!is_all_on_other(survey))
		snprintf(where, sizeof(where),
		         "it has pointers on several GPUs, and cannot reach GPU %d", other);
	else if (survey->foreign == 1)
		snprintf(where, sizeof(where), "its pointer is on GPU %d", other);
	else
		snprintf(where, sizeof(where), "its %u pointers are on GPU %d", survey->foreign,
		         other);
	report_launch(event, key, suspect->kernel,
	              LOG_FIELDS(LOG_TEXT("call", suspect->call), LOG_NUMBER("gpu", used),
	                         LOG_NUMBER("data_gpu", other),
	                         LOG_NUMBER("pointers", survey->foreign)),
	              "on GPU %d, but %s; %s%s%s. %s", used, where, outcome, reason ? ", as " : "",
	              reason ?: "",
	              is_all_on_other(survey)
	                      ? REMEDY
	                      : "Allocate its outputs and scratch on the GPU of its inputs");
}

/* Null if running it on the other GPU gives what the program meant. */
static const char *redirect_obstacle(const struct suspect *suspect)
{
	const struct context *other = suspect->survey.other;
	const struct kernel *kernel = suspect->kernel;

	if (!guard_repairs())
		return "CUSHION_GUARD does not allow moving it";
	/* Any thread's capture counts: ordering with all of a GPU's streams would spoil it. */
	if (captures_open)
		return "a stream is being captured";
	if (!other->alive || survey_words(&suspect->words, other).unreachable)
		return "this process has no context there that reaches them";
	if (!kernel || kernel->real == other->real)
		return nullptr;
	return module_obstacle(kernel->module);
}

static CUresult refuse(const struct suspect *suspect, const char *reason)
{
	const struct survey *survey = &suspect->survey;
	/* A word in a struct is believed only if the kernel would have no other memory to work on.
	 */
	bool is_certain = survey->has_whole_unreachable ||
	                  (survey->unreachable && !survey->local && !survey->shared);

	if (!is_certain || process_policy.guard == POLICY_GUARD_WARN) {
		report(suspect, "wrong_gpu", "left it there", reason);
		return CUDA_SUCCESS;
	}
	report(suspect, "refused_launch", "refused it", reason);
	return CUDA_ERROR_INVALID_VALUE;
}

static SLOW_PATH CUresult judge(struct suspect *suspect, CUcontext *target)
{
	const struct survey *survey = &suspect->survey;
	char outcome[32];

	suspect->survey = survey_words(&suspect->words, suspect->used);
	if (!survey->foreign)
		return CUDA_SUCCESS;
	if (!is_all_on_other(survey))
		return survey->has_whole_unreachable ? refuse(suspect, nullptr) : CUDA_SUCCESS;
	/* Ordering it with the other GPU could deadlock code that means to use a peer. */
	if (!survey->unreachable && process_policy.guard != POLICY_GUARD_STRICT) {
		report(suspect, "peer_launch",
		       "left it to use peer access, unordered with that GPU", nullptr);
		return CUDA_SUCCESS;
	}

	const char *obstacle = redirect_obstacle(suspect);

	if (obstacle)
		return refuse(suspect, obstacle);
	snprintf(outcome, sizeof(outcome), "ran it on GPU %d", survey->other->device->ordinal);
	report(suspect, "wrong_gpu", outcome, nullptr);
	*target = survey->other->real;
	return CUDA_SUCCESS;
}

static inline CUresult check(struct kernel *kernel, const char *call, CUstream stream,
                             const struct words *words, CUcontext *target)
{
	const struct context *used = context_of_stream(stream);

	if (!used || likely(!looks_wrong(words, used->device->ordinal)))
		return CUDA_SUCCESS;
	return judge(&(struct suspect){kernel, call, used, *words, {}}, target);
}

CUresult guard_operands(const char *call, const void *const operands[], unsigned count,
                        CUstream stream, CUcontext *target)
{
	*target = nullptr;
	return check(nullptr, call, stream, &(struct words){.count = count, .operands = operands},
	             target);
}

CUresult guard_launch(const struct launch *launch, CUcontext *target)
{
	struct kernel *kernel = kernel_of(launch->kernel);
	const struct kernel_layout *layout =
		kernel && !kernel->is_collective ? kernel_layout(kernel) : nullptr;

	*target = nullptr;
	if (!layout)
		return CUDA_SUCCESS;
	return check(kernel, nullptr, launch->config.hStream,
	             &(struct words){layout->count, layout, launch_arguments(launch), nullptr},
	             target);
}

/* Saying yes would mislead a program that asks in order to choose between two ways of copying. */
void guard_explain_query(CUdeviceptr address)
{
	struct pointer pointer = pointer_describe(address);
	struct context *used = context_current();

	if (!pointer.device || !used || pointer.device == used->device)
		return;

	uint64_t key = (uint64_t)used->device->ordinal << 32 | pointer.device->ordinal;

	if (log_first("unreachable_pointer", key))
		report_launch(
			"unreachable_pointer", key, nullptr,
			LOG_FIELDS(LOG_TEXT("call", "cuPointerGetAttribute"),
		                   LOG_NUMBER("gpu", used->device->ordinal),
		                   LOG_NUMBER("data_gpu", pointer.device->ordinal)),
			"on GPU %d, but the pointer is on GPU %d; the driver calls it invalid. " REMEDY,
			used->device->ordinal, pointer.device->ordinal);
}
