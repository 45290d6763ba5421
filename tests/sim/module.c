/* Modules, which belong to a real context, and libraries, which get a module in each on demand. */
#include "tests/sim/module.h"
#include "tests/sim/memory.h"

static CUresult module_new(const struct image *image, CUlibrary library, CUcontext context,
                           CUmodule *result)
{
	CUmodule module =
		object_new(library ? OBJECT_LIBRARY_MODULE : SIM_MODULE, sizeof(*module), context);

	module->image = image;
	module->library = library;
	for (unsigned i = 0; i < image->entry_count; i++) {
		CUfunction function = object_new(OBJECT_FUNCTION, sizeof(*function), context);

		function->entry = &image->entries[i];
		function->module = module;
		function->kernel = library ? library->kernels[i] : nullptr;
		module->functions[i] = function;
	}
	for (unsigned i = 0; i < image->global_count; i++) {
		const struct global *global = &image->globals[i];

		TRY(memory_allocate(MEMORY_GLOBAL, global->size, context->gpu, context,
		                    &module->globals[i]));
		memcpy((void *)module->globals[i]->start, &global->initial,
		       sizeof(global->initial));
	}
	*result = module;
	return CUDA_SUCCESS;
}

static void module_end(CUmodule module)
{
	context_wait(module->object.owner);
	for (unsigned i = 0; i < module->image->global_count; i++)
		memory_release(module->globals[i]);
	for (unsigned i = 0; i < module->image->entry_count; i++)
		module->functions[i]->object.state = DESTROYED;
	module->object.state = DESTROYED;
}

static CUresult module_check(CUmodule module)
{
	return object_check(module, module && module->library ? OBJECT_LIBRARY_MODULE : SIM_MODULE);
}

static CUresult find_entry(const struct image *image, const char *name, unsigned *index)
{
	REQUIRE(name, INVALID_VALUE);
	for (*index = 0; *index < image->entry_count; ++*index)
		if (!strcmp(image->entries[*index].name, name))
			return CUDA_SUCCESS;
	return CUDA_ERROR_NOT_FOUND;
}

CUresult impl_cuModuleLoadData(CUmodule *module, const void *ptx)
{
	const struct image *image;
	CUcontext context;

	TRY(context_current_real(&context));
	TRY(image_read(ptx, &image));
	return module_new(image, nullptr, context, module);
}

CUresult impl_cuModuleLoadDataEx(CUmodule *module, const void *ptx, [[maybe_unused]] unsigned count,
                                 [[maybe_unused]] CUjit_option *options,
                                 [[maybe_unused]] void **values)
{
	return impl_cuModuleLoadData(module, ptx);
}

CUresult impl_cuModuleUnload(CUmodule module)
{
	TRY(module_check(module));
	REQUIRE(!module->library, NOT_PERMITTED);
	module_end(module);
	return CUDA_SUCCESS;
}

CUresult impl_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	unsigned index;

	TRY(module_check(module));
	TRY(find_entry(module->image, name, &index));
	*function = module->functions[index];
	return CUDA_SUCCESS;
}

CUresult impl_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                   const char *name)
{
	TRY(module_check(module));
	for (unsigned i = 0; i < module->image->global_count; i++) {
		if (!strcmp(module->image->globals[i].name, name)) {
			SET_IF_WANTED(address, module->globals[i]->start);
			SET_IF_WANTED(size, module->globals[i]->size);
			return CUDA_SUCCESS;
		}
	}
	return CUDA_ERROR_NOT_FOUND;
}

CUresult impl_cuLibraryLoadData(CUlibrary *result, const void *ptx,
                                [[maybe_unused]] CUjit_option *jit_options,
                                [[maybe_unused]] void **jit_values,
                                [[maybe_unused]] unsigned jit_count,
                                [[maybe_unused]] CUlibraryOption *options,
                                [[maybe_unused]] void **values, [[maybe_unused]] unsigned count)
{
	const struct image *image;

	TRY(image_read(ptx, &image));
	CUlibrary library = object_new(SIM_LIBRARY, sizeof(*library), nullptr);
	library->image = image;
	for (unsigned i = 0; i < image->entry_count; i++) {
		library->kernels[i] =
			object_new(OBJECT_KERNEL, sizeof(*library->kernels[i]), nullptr);
		library->kernels[i]->entry = &image->entries[i];
		library->kernels[i]->library = library;
	}
	*result = library;
	return CUDA_SUCCESS;
}

CUresult impl_cuLibraryUnload(CUlibrary library)
{
	TRY(object_destroy(library, SIM_LIBRARY));
	LIVE_FOREACH(CUmodule, module, OBJECT_LIBRARY_MODULE)
		if (module->library == library)
			module_end(module);
	for (unsigned i = 0; i < library->image->entry_count; i++)
		library->kernels[i]->object.state = DESTROYED;
	return CUDA_SUCCESS;
}

CUresult impl_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
	unsigned index;

	TRY(object_check(library, SIM_LIBRARY));
	TRY(find_entry(library->image, name, &index));
	*kernel = library->kernels[index];
	return CUDA_SUCCESS;
}

static CUresult library_module(CUlibrary library, CUcontext context, CUmodule *result)
{
	TRY(object_check(library, SIM_LIBRARY));
	TRY(context_resolve(&context));
	LIVE_FOREACH(CUmodule, module, OBJECT_LIBRARY_MODULE) {
		if (module->library == library && module->object.owner == context->real) {
			*result = module;
			return CUDA_SUCCESS;
		}
	}
	return module_new(library->image, library, context->real, result);
}

CUresult impl_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
	return library_module(library, nullptr, module);
}

CUresult impl_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                 const char *name)
{
	CUmodule module;

	TRY(library_module(library, nullptr, &module));
	return impl_cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult function_resolve(CUfunction *function, CUcontext context)
{
	CUkernel kernel = (CUkernel)*function;
	CUmodule module;

	TRY(context_resolve(&context));
	if (kernel && kernel->object.kind == OBJECT_KERNEL) {
		TRY(library_module(kernel->library, context, &module));
		*function = module->functions[kernel->entry - module->image->entries];
	}
	TRY(object_check(*function, OBJECT_FUNCTION));
	REQUIRE(*function && (*function)->object.owner == context->real, INVALID_HANDLE);
	return CUDA_SUCCESS;
}
