#include "shim/code/kernel.h"

#include "shim/contexts/context.h"
#include "shim/driver.h"
#include "shim/share/lessons.h"
#include "shim/thread.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A kernel's parameters take less than 32 KiB. */
#define WORDS_MAX 4096

struct table kernels;

/* The kernels whose module is unknown. The lock guards these lists and that of each module. */
static struct kernel *strays;
/* Strays that may have been unloaded, and may as well be in use: unlisted, but never freed. */
static struct kernel *doubtful;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

static struct kernel **list_of(struct module *module)
{
	return module ? &module->kernels : &strays;
}

static void locate(struct kernel *kernel)
{
	CUlibrary library = nullptr;
	CUmodule module = nullptr;

	if (kernel->is_portable) {
		driver.cuKernelGetLibrary(&library, (CUkernel)kernel->handle);
		kernel->module = module_of(library);
	} else if (kernel->module) {
		kernel->real = this_thread->real;
	} else {
		driver.cuFuncGetModule(&module, kernel->handle);
		kernel->module = module_of(module);
		kernel->real = module_context(module);
	}
}

static struct kernel *publish(struct kernel *kernel)
{
	pthread_mutex_lock(&kernels_lock);

	struct kernel *known = table_find(&kernels, kernel->handle);

	if (!known && table_put(&kernels, kernel->handle, kernel)) {
		DL_APPEND(*list_of(kernel->module), kernel);
		known = kernel;
	}
	pthread_mutex_unlock(&kernels_lock);
	if (known != kernel)
		free(kernel);
	return known;
}

SLOW_PATH struct kernel *kernel_add(CUfunction handle, const char *symbol, struct module *module)
{
	if (!handle)
		return nullptr;

	/* Each of the two refuses the other's kind of handle. */
	bool is_portable = !symbol && !driver.cuKernelGetName(&symbol, (CUkernel)handle);

	if (!symbol && driver.cuFuncGetName(&symbol, handle))
		symbol = "";

	size_t size = strlen(symbol) + 1;
	struct kernel *kernel = calloc(1, sizeof(*kernel) + size);

	if (!kernel)
		return nullptr;
	memcpy(kernel->symbol, symbol, size);
	kernel->handle = handle;
	kernel->module = module;
	kernel->is_portable = is_portable;
	kernel->is_collective = strstr(symbol, "ncclDevKernel") || strstr(symbol, "ncclKernel") ||
	                        strstr(symbol, "ncclSym");
	locate(kernel);
	return publish(kernel);
}

static CUresult read_parameter(const struct kernel *kernel, size_t index, size_t *offset,
                               size_t *size)
{
	if (kernel->is_portable)
		return driver.cuKernelGetParamInfo((CUkernel)kernel->handle, index, offset, size);
	return driver.cuFuncGetParamInfo(kernel->handle, index, offset, size);
}

/* Fills `layout` if there is one. Returns the number of words, or -1. */
static int read_words(const struct kernel *kernel, struct kernel_layout *layout)
{
	int count = 0;
	size_t offset;
	size_t size;

	for (size_t index = 0;; index++) {
		CUresult result = read_parameter(kernel, index, &offset, &size);

		/* This is how the driver says that there are no more. */
		if (result)
			return result == CUDA_ERROR_INVALID_VALUE ? count : -1;
		for (size_t at = 0; offset % 8 == 0 && at + 8 <= size && count < WORDS_MAX;
		     at += 8) {
			if (layout)
				layout->words[count] =
					(struct kernel_word){index, at, offset + at, size == 8};
			count++;
		}
	}
}

SLOW_PATH const struct kernel_layout *kernel_read_layout(struct kernel *kernel)
{
	struct driver_scope scope = driver_enter(nullptr);
	int count = read_words(kernel, nullptr);
	struct kernel_layout *layout =
		count < 0 ? nullptr : calloc(1, sizeof(*layout) + count * sizeof(layout->words[0]));
	struct kernel_layout *none = nullptr;

	if (layout && read_words(kernel, layout) == count)
		layout->count = count;
	driver_leave(scope);
	if (layout && !atomic_compare_exchange_strong(&kernel->layout, &none, layout))
		free(layout);
	return kernel->layout;
}

int kernel_attribute(const struct kernel *kernel, CUfunction_attribute attribute)
{
	CUfunction function = kernel->handle;
	int value = 0;

	if (!kernel->is_portable ||
	    !driver.cuKernelGetFunction(&function, (CUkernel)kernel->handle))
		driver.cuFuncGetAttribute(&value, attribute, function);
	return value;
}

static void drop(struct kernel *kernel, bool is_gone)
{
	if (is_gone) {
		lessons_forget(kernel->habits);
		free(kernel->layout);
		free(kernel);
	} else {
		LL_PREPEND(doubtful, kernel);
	}
}

static void forget_all_of(struct module *module)
{
	struct kernel *kernel;
	struct kernel *next;

	DL_FOREACH_SAFE(*list_of(module), kernel, next) {
		table_take(&kernels, kernel->handle);
		drop(kernel, module);
	}
	*list_of(module) = nullptr;
}

/* A function of a library can be a stray, but none of a listed module can. */
void kernels_forget_module(struct module *module)
{
	pthread_mutex_lock(&kernels_lock);
	forget_all_of(module);
	if (module && !module->real)
		forget_all_of(nullptr);
	pthread_mutex_unlock(&kernels_lock);
}

static bool drop_in_context(void *value, void *real)
{
	struct kernel *kernel = value;
	/* Its context is unknown, or is a green one of the program's, which may be part of this. */
	bool is_unplaced = !kernel->is_portable && (!kernel->real || !context_of(kernel->real));

	if (kernel->real != real && !is_unplaced)
		return false;
	DL_DELETE(*list_of(kernel->module), kernel);
	drop(kernel, kernel->real == real);
	return true;
}

void kernels_forget_context(CUcontext real)
{
	pthread_mutex_lock(&kernels_lock);
	table_sweep(&kernels, drop_in_context, real);
	pthread_mutex_unlock(&kernels_lock);
}
