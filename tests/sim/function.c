/* Questions about functions and kernels. Each call takes only its own kind of handle. */
#include "tests/sim/module.h"

#define ATTRIBUTE(name) [CU_FUNC_ATTRIBUTE_##name]

static const int defaults[CU_FUNC_ATTRIBUTE_MAX] = {
	ATTRIBUTE(MAX_THREADS_PER_BLOCK) = BLOCK_THREADS_MAX,
	ATTRIBUTE(NUM_REGS) = 16,
	ATTRIBUTE(PTX_VERSION) = 90,
	ATTRIBUTE(BINARY_VERSION) = 90,
	ATTRIBUTE(MAX_DYNAMIC_SHARED_SIZE_BYTES) = BLOCK_SHARED_DEFAULT,
	ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT) = CU_SHAREDMEM_CARVEOUT_DEFAULT,
};

static int kernel_attribute(CUkernel kernel, CUdevice gpu, CUfunction_attribute attribute)
{
	return kernel && kernel->attributes[gpu].set[attribute]
	               ? kernel->attributes[gpu].values[attribute]
	               : defaults[attribute];
}

int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
	return function->attributes.set[attribute]
	               ? function->attributes.values[attribute]
	               : kernel_attribute(function->kernel, function->object.owner->gpu, attribute);
}

static CUresult set_attribute(struct attributes *attributes, CUfunction_attribute attribute,
                              int value)
{
	REQUIRE(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
	                attribute < CU_FUNC_ATTRIBUTE_MAX &&
	                attribute != CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET &&
	                value <= BLOCK_SHARED_MAX,
	        INVALID_VALUE);
	attributes->values[attribute] = value;
	attributes->set[attribute] = true;
	return CUDA_SUCCESS;
}

static CUresult param_info(const struct entry *entry, size_t index, size_t *offset, size_t *size)
{
	REQUIRE(index < entry->param_count && offset, INVALID_VALUE);
	*offset = entry->params[index].offset;
	SET_IF_WANTED(size, entry->params[index].size);
	return CUDA_SUCCESS;
}

CUresult impl_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
	TRY(object_check(function, OBJECT_FUNCTION));
	REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, INVALID_VALUE);
	*value = function_attribute(function, attribute);
	return CUDA_SUCCESS;
}

CUresult impl_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
	TRY(object_check(function, OBJECT_FUNCTION));
	return set_attribute(&function->attributes, attribute, value);
}

CUresult impl_cuFuncSetCacheConfig(CUfunction function, [[maybe_unused]] CUfunc_cache config)
{
	return object_check(function, OBJECT_FUNCTION);
}

CUresult impl_cuFuncLoad(CUfunction function)
{
	return object_check(function, OBJECT_FUNCTION);
}

CUresult impl_cuFuncGetName(const char **name, CUfunction function)
{
	TRY(object_check(function, OBJECT_FUNCTION));
	*name = function->entry->name;
	return CUDA_SUCCESS;
}

CUresult impl_cuFuncGetModule(CUmodule *module, CUfunction function)
{
	TRY(object_check(function, OBJECT_FUNCTION));
	*module = function->module;
	return CUDA_SUCCESS;
}

CUresult impl_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
	TRY(object_check(function, OBJECT_FUNCTION));
	return param_info(function->entry, index, offset, size);
}

CUresult impl_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                                   CUdevice gpu)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	TRY(device_check(gpu));
	REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, INVALID_VALUE);
	*value = kernel_attribute(kernel, gpu, attribute);
	return CUDA_SUCCESS;
}

CUresult impl_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                   CUdevice gpu)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	TRY(device_check(gpu));
	return set_attribute(&kernel->attributes[gpu], attribute, value);
}

CUresult impl_cuKernelSetCacheConfig(CUkernel kernel, [[maybe_unused]] CUfunc_cache config,
                                     CUdevice gpu)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	return device_check(gpu);
}

CUresult impl_cuKernelGetName(const char **name, CUkernel kernel)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	*name = kernel->entry->name;
	return CUDA_SUCCESS;
}

CUresult impl_cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	*library = kernel->library;
	return CUDA_SUCCESS;
}

CUresult impl_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	TRY(context_check(thread.current));
	*function = (CUfunction)kernel;
	return function_resolve(function, nullptr);
}

CUresult impl_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
	TRY(object_check(kernel, OBJECT_KERNEL));
	TRY(context_check(thread.current));
	return param_info(kernel->entry, index, offset, size);
}
