#include "shim/code/module.h"

#include "shim/code/image.h"
#include "shim/code/kernel.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/guard/pages.h"

#include <stdlib.h>
#include <utlist.h>

struct module_copy {
	CUcontext real;
	CUmodule handle;
	struct module_copy *next;
};

static struct table modules;
static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;

/* A module that cannot be listed still works; only its kernels are never moved. */
static struct module *add(void *handle, CUcontext real, struct module *library)
{
	struct module *module = table_find(&modules, handle);

	if (module || !(module = malloc(sizeof(*module))))
		return module;
	*module = (struct module){.handle = handle, .real = real, .library = library};
	if (!table_put(&modules, handle, module)) {
		free(module);
		return nullptr;
	}
	if (library)
		LL_PREPEND2(library->views, module, next_view);
	return module;
}

CUresult module_add(CUresult result, CUmodule *handle, const void *image, const char *path)
{
	struct module *module = result ? nullptr : add(*handle, this_thread->real, nullptr);

	if (module && device_count > 1 && pages_are_kept()) {
		module->image = image ? image_duplicate(image) : nullptr;
		module->path = path ? realpath(path, nullptr) : nullptr;
	}
	return result;
}

CUresult module_add_library(CUresult result, CUlibrary *handle)
{
	if (!result)
		add(*handle, nullptr, nullptr);
	return result;
}

void module_add_view(CUmodule handle, CUlibrary library)
{
	struct module *whole = table_find(&modules, library);

	pthread_mutex_lock(&modules_lock);
	if (whole)
		add(handle, this_thread->real, whole);
	pthread_mutex_unlock(&modules_lock);
}

struct module *module_of(const void *handle)
{
	struct module *module = table_find(&modules, handle);

	return module && module->library ? module->library : module;
}

CUcontext module_context(CUmodule handle)
{
	struct module *module = table_find(&modules, handle);

	return module ? module->real : nullptr;
}

void module_note_variable(const void *handle)
{
	struct module *module = module_of(handle);

	if (module)
		module->exposes_variables = true;
}

/* The copy in `dying` goes with that context; a null one means that all are to be unloaded. */
static void drop_copies(struct module *module, CUcontext dying)
{
	for (struct module_copy **place = &module->copies, *copy; (copy = *place);) {
		if (dying && copy->real != dying) {
			place = &copy->next;
			continue;
		}
		if (!dying) {
			struct driver_scope scope = driver_enter(copy->real);

			driver.cuModuleUnload(copy->handle);
			driver_leave(scope);
		}
		*place = copy->next;
		free(copy);
	}
}

static bool destroy(struct module *module)
{
	struct module *view;
	struct module *next;

	LL_FOREACH_SAFE2(module->views, view, next, next_view)
	free(table_take(&modules, view->handle));
	if (module->library)
		LL_DELETE2(module->library->views, module, next_view);
	drop_copies(module, nullptr);
	free(module->image);
	free(module->path);
	free(module);
	return true;
}

void module_forget(const void *handle)
{
	struct module *module = table_take(&modules, handle);

	kernels_forget_module(module);
	if (!module)
		return;
	pthread_mutex_lock(&modules_lock);
	destroy(module);
	pthread_mutex_unlock(&modules_lock);
}

static bool drop_in_context(void *value, void *real)
{
	struct module *module = value;

	drop_copies(module, real);
	return module->real == real && destroy(module);
}

void modules_forget_context(CUcontext real)
{
	kernels_forget_context(real);
	pthread_mutex_lock(&modules_lock);
	table_sweep(&modules, drop_in_context, real);
	pthread_mutex_unlock(&modules_lock);
}

const char *module_obstacle(const struct module *module)
{
	if (module && module->exposes_variables)
		return "the program uses variables of its module, and each GPU has its own";
	if (!module || (module->real && !module->image && !module->path))
		return "its module cannot be loaded a second time";
	return nullptr;
}

static CUresult load_copy(struct module *module, struct module_copy **loaded)
{
	struct module_copy *copy = calloc(1, sizeof(*copy));

	if (!copy)
		return CUDA_ERROR_OUT_OF_MEMORY;

	CUresult result = module->image ? driver.cuModuleLoadData(&copy->handle, module->image)
	                                : driver.cuModuleLoad(&copy->handle, module->path);

	if (result) {
		free(copy);
		return result;
	}
	copy->real = this_thread->real;
	LL_PREPEND(module->copies, copy);
	*loaded = copy;
	return CUDA_SUCCESS;
}

CUresult module_copy_here(struct module *module, CUmodule *handle)
{
	struct module_copy *copy;

	pthread_mutex_lock(&modules_lock);
	LL_SEARCH_SCALAR(module->copies, copy, real, this_thread->real);

	CUresult result = copy ? CUDA_SUCCESS : load_copy(module, &copy);

	if (copy)
		*handle = copy->handle;
	pthread_mutex_unlock(&modules_lock);
	return result;
}
