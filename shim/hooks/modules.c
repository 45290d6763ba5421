/* Loading and unloading code, and looking into it. */
#include "shim/code/kernel.h"
#include "shim/contexts/owned.h"
#include "shim/contexts/wait.h"
#include "shim/hooks/hooks.h"

static CUresult add_module(CUresult result, CUmodule *module, const void *image, const char *path)
{
	return module_add(owned_add(OWNED_MODULE, module, result), module, image, path);
}

CUresult hook_cuModuleLoad(CUmodule *module, const char *path)
{
	return add_module(driver.cuModuleLoad(module, path), module, nullptr, path);
}

CUresult hook_cuModuleLoadData(CUmodule *module, const void *image)
{
	return add_module(driver.cuModuleLoadData(module, image), module, image, nullptr);
}

CUresult hook_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                                 CUjit_option *options, void **values)
{
	return add_module(driver.cuModuleLoadDataEx(module, image, count, options, values), module,
	                  image, nullptr);
}

CUresult hook_cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
	return add_module(driver.cuModuleLoadFatBinary(module, image), module, nullptr, nullptr);
}

CUresult hook_cuModuleUnload(CUmodule module)
{
	wait_for_current_replays();
	owned_remove(OWNED_MODULE, (uintptr_t)module);
	module_forget(module);
	return driver.cuModuleUnload(module);
}

CUresult hook_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	CUresult result = driver.cuModuleGetFunction(function, module, name);

	/* Before CUDA 12.3 this is the only place where the name is seen. */
	if (!result && !driver_has(cuFuncGetName))
		kernel_add(*function, name, nullptr);
	return result;
}

CUresult hook_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                   const char *name)
{
	CUresult result = driver.cuModuleGetGlobal_v2(address, size, module, name);

	if (!result)
		module_note_variable(module);
	return result;
}

CUresult hook_cuModuleGetTexRef(CUtexref *texture, CUmodule module, const char *name)
{
	module_note_variable(module);
	return driver.cuModuleGetTexRef(texture, module, name);
}

CUresult hook_cuModuleGetSurfRef(CUsurfref *surface, CUmodule module, const char *name)
{
	module_note_variable(module);
	return driver.cuModuleGetSurfRef(surface, module, name);
}

CUresult hook_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                                void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                void **values, unsigned count)
{
	return module_add_library(driver.cuLibraryLoadData(library, image, jit_options, jit_values,
	                                                   jit_count, options, values, count),
	                          library);
}

CUresult hook_cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                                    void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                    void **values, unsigned count)
{
	return module_add_library(driver.cuLibraryLoadFromFile(library, path, jit_options,
	                                                       jit_values, jit_count, options,
	                                                       values, count),
	                          library);
}

CUresult hook_cuLibraryUnload(CUlibrary library)
{
	wait_for_replays(nullptr);
	module_forget(library);
	return driver.cuLibraryUnload(library);
}

CUresult hook_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
	CUresult result = driver.cuLibraryGetModule(module, library);

	if (!result)
		module_add_view(*module, library);
	return result;
}

CUresult hook_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                 const char *name)
{
	CUresult result = driver.cuLibraryGetGlobal(address, size, library, name);

	if (!result)
		module_note_variable(library);
	return result;
}

CUresult hook_cuKernelGetFunction(CUfunction *function, CUkernel handle)
{
	CUresult result = driver.cuKernelGetFunction(function, handle);
	struct kernel *kernel =
		result || table_find(&kernels, *function) ? nullptr : kernel_of((CUfunction)handle);

	if (kernel)
		kernel_add(*function, kernel->symbol, kernel->module);
	return result;
}
