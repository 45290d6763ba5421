#include "shim/pointer.h"

#include "shim/device.h"
#include "shim/driver.h"

struct pointer pointer_describe(CUdeviceptr address)
{
	CUpointer_attribute attributes[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
		CU_POINTER_ATTRIBUTE_CONTEXT,
	};
	unsigned type = 0;
	unsigned managed = 0;
	unsigned synchronous = 0;
	int ordinal = -1;
	struct pointer pointer = {};
	void *values[] = {&type, &managed, &synchronous, &ordinal, &pointer.context};

	driver.cuPointerGetAttributes(ARRAY_SIZE(attributes), attributes, values, address);
	if (type == CU_MEMORYTYPE_DEVICE && !managed)
		pointer.device = device_of(ordinal);
	pointer.is_known = type;
	pointer.is_synchronous = synchronous;
	return pointer;
}

struct context *pointer_context(const struct pointer *pointer)
{
	struct context *context = context_of(pointer->context);

	return context && context->device == pointer->device ? context : &pointer->device->primary;
}
