#include "shim/launch/repair.h"

#include "shim/code/transplant.h"
#include "shim/contexts/stack.h"
#include "shim/device.h"
#include "shim/guard/guard.h"
#include "shim/lanes/detour.h"
#include "shim/launch/report.h"
#include "shim/pointer.h"

static CUresult run_in(const struct launch *launch, struct kernel *kernel, CUcontext target,
                       enum detour_reach reach)
{
	CUcontext origin = this_thread->real;
	struct launch moved = *launch;
	struct detour detour;
	CUresult result = detour_begin(&detour, launch->config.hStream, target, reach);

	if (result)
		return result;
	moved.config.hStream = detour.stream;
	return detour_end(&detour,
	                  transplant_kernel(kernel, origin, &moved.kernel) ?: launch_queue(&moved));
}

SLOW_PATH CUresult repair_on_other_gpu(const struct launch *launch, CUcontext target)
{
	return run_in(launch, kernel_of(launch->kernel), target, DETOUR_ALL_STREAMS);
}

static CUresult run_in_own_context(const struct launch *launch, struct kernel *kernel)
{
	CUresult result = run_in(launch, kernel, kernel->real, DETOUR_ONE_STREAM);

	if (!result && log_first("foreign_context", (uintptr_t)kernel->handle)) {
		struct caller switcher = stack_switcher();

		report_launch(
			"foreign_context", (uintptr_t)kernel->handle, kernel,
			LOG_FIELDS(LOG_TEXT("switched_by", switcher.library)),
			"under a context that %s made current, but it was loaded in another; ran it there. Restore the previous context after using a private one",
			switcher.library);
	}
	return result;
}

/* The guard has passed its pointers, so it is the code that is on the wrong GPU. */
static CUresult run_with_data(const struct launch *launch, struct kernel *kernel,
                              const struct context *loaded, const struct context *used)
{
	const char *obstacle = guard_repairs() ? module_obstacle(kernel->module)
	                                       : "CUSHION_GUARD does not allow it";
	const char *event = obstacle ? "refused_launch" : "wrong_gpu";

	if (log_first(event, (uintptr_t)kernel->handle))
		report_launch(
			event, (uintptr_t)kernel->handle, kernel,
			LOG_FIELDS(LOG_NUMBER("gpu", used->device->ordinal)),
			"on GPU %d, but it was loaded on GPU %d; %s%s. Load the module once per GPU",
			used->device->ordinal, loaded->device->ordinal,
			obstacle ? "cannot load it again, as " : "loaded it again", obstacle ?: "");
	return obstacle ? CUDA_ERROR_INVALID_HANDLE
	                : run_in(launch, kernel, used->real, DETOUR_ONE_STREAM);
}

static CUresult repair_foreign_kernel(const struct launch *launch, struct kernel *kernel)
{
	struct context *loaded = context_of(kernel->real);
	struct context *used = context_of_stream(launch->config.hStream);

	if (!loaded || !used || loaded->real == used->real)
		return CUDA_ERROR_INVALID_HANDLE;
	if (loaded->device == used->device)
		return run_in_own_context(launch, kernel);
	return run_with_data(launch, kernel, loaded, used);
}

static struct context *context_of_data(const struct launch *launch, struct kernel *kernel)
{
	struct context *newest = context_newest;

	if (!newest || !newest->alive)
		return nullptr;

	struct driver_scope scope = driver_enter(newest->real);
	const struct kernel_layout *layout = kernel_layout(kernel);
	struct launch_arguments arguments = launch_arguments(launch);

	driver_leave(scope);
	for (unsigned i = 0; layout && i < layout->count; i++) {
		struct pointer pointer =
			pointer_describe(launch_word(&arguments, &layout->words[i]));

		if (pointer.device)
			return pointer_context(&pointer);
	}
	return newest;
}

/* NOLINTNEXTLINE(misc-no-recursion): the second attempt has a context. */
static CUresult repair_missing_context(struct launch *launch, struct kernel *kernel)
{
	struct context *context = context_of(kernel->real) ?: context_of_data(launch, kernel);
	CUcontext popped;

	if (!context || !context->alive || stack_push(context->real))
		return CUDA_ERROR_INVALID_CONTEXT;

	CUresult result = launch_submit(launch);

	stack_pop(&popped);
	if (!result && log_first("no_context", (uintptr_t)kernel->handle))
		report_launch(
			"no_context", (uintptr_t)kernel->handle, kernel,
			LOG_FIELDS(LOG_NUMBER("gpu", context->device->ordinal)),
			"on a thread with no context; ran it on GPU %d. Set the device in each thread before it launches",
			context->device->ordinal);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): see repair_missing_context. */
SLOW_PATH CUresult repair_failure(struct launch *launch, CUresult error)
{
	bool is_foreign = error == CUDA_ERROR_INVALID_HANDLE;
	bool has_none = error == CUDA_ERROR_INVALID_CONTEXT && !this_thread->real;
	struct kernel *kernel = is_foreign || has_none ? kernel_of(launch->kernel) : nullptr;

	if (!kernel)
		return error;
	return is_foreign ? repair_foreign_kernel(launch, kernel)
	                  : repair_missing_context(launch, kernel);
}
