#include "shim/code/transplant.h"

#include "shim/driver.h"
#include "shim/thread.h"

static const CUfunction_attribute settable[] = {
	CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
	CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
	CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
	CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
	CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
	CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
	CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
};

static CUresult find_here(struct kernel *kernel, struct kernel *here)
{
	struct module *module = kernel->module;
	CUmodule copy;

	here->handle = kernel->handle;
	here->is_portable = kernel->is_portable || !module->real;
	if (kernel->is_portable)
		return CUDA_SUCCESS;
	if (here->is_portable)
		return driver.cuLibraryGetKernel((CUkernel *)&here->handle, module->handle,
		                                 kernel->symbol);
	return module_copy_here(module, &copy)
	               ?: driver.cuModuleGetFunction(&here->handle, copy, kernel->symbol);
}

/* Values are only raised, as the program may have set its own for correct launches here. */
static void raise_attribute(const struct kernel *here, CUfunction_attribute attribute, int value)
{
	CUdevice device;

	if (value <= kernel_attribute(here, attribute))
		return;
	if (!here->is_portable)
		driver.cuFuncSetAttribute(here->handle, attribute, value);
	else if (!driver.cuCtxGetDevice(&device))
		driver.cuKernelSetAttribute(attribute, value, (CUkernel)here->handle, device);
}

CUresult transplant_kernel(struct kernel *kernel, CUcontext origin, CUfunction *function)
{
	int values[ARRAY_SIZE(settable)];
	struct kernel here = {};

	*function = kernel->handle;
	if (kernel->real == this_thread->real)
		return CUDA_SUCCESS;

	struct driver_scope scope = driver_enter(kernel->real ?: origin);

	for (size_t i = 0; i < ARRAY_SIZE(settable); i++)
		values[i] = kernel_attribute(kernel, settable[i]);
	driver_leave(scope);
	scope = driver_enter(nullptr);

	CUresult result = find_here(kernel, &here);

	for (size_t i = 0; i < ARRAY_SIZE(settable) && !result; i++)
		raise_attribute(&here, settable[i], values[i]);
	driver_leave(scope);
	*function = here.handle;
	return result;
}
