/* What the driver tells about an address. */
#include "tests/sim/memory.h"

CUresult impl_cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
	const struct allocation *found = memory_find(address, 1);

	TRY(context_check(thread.current));
	REQUIRE(found, NOT_FOUND);
	SET_IF_WANTED(start, found->start);
	SET_IF_WANTED(size, found->size);
	return CUDA_SUCCESS;
}

#define ANSWER(attribute, type, value)                                                             \
	case CU_POINTER_ATTRIBUTE_##attribute:                                                     \
		*(type *)answer = (type)(value);                                                   \
		return CUDA_SUCCESS

static bool usable_here(CUdeviceptr address)
{
	return thread.current && memory_reachable(thread.current, address, 1, false);
}

/* Unknown addresses get the default answers. */
static CUresult describe(void *answer, CUpointer_attribute attribute, CUdeviceptr address)
{
	static const struct allocation unknown = {.gpu = CU_DEVICE_INVALID};
	const struct allocation *found = memory_find(address, 1);
	bool pinned = memory_is_pinned(found);
	unsigned type = !found ? 0 : pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;

	found = found ? found : &unknown;
	switch (attribute) {
		ANSWER(CONTEXT, CUcontext, found->object.owner);
		ANSWER(MEMORY_TYPE, unsigned, type);
		ANSWER(DEVICE_POINTER, CUdeviceptr, usable_here(address) ? address : 0);
		ANSWER(HOST_POINTER, void *, pinned || found->kind == MEMORY_MANAGED ? address : 0);
		ANSWER(SYNC_MEMOPS, unsigned, found->sync_memops);
		ANSWER(BUFFER_ID, unsigned long long, found->object.id);
		ANSWER(IS_MANAGED, unsigned, found->kind == MEMORY_MANAGED);
		ANSWER(DEVICE_ORDINAL, int, found->gpu);
		ANSWER(RANGE_START_ADDR, CUdeviceptr, found->start);
		ANSWER(RANGE_SIZE, size_t, found->size);
		ANSWER(MAPPED, unsigned, type != 0);
		ANSWER(MEMPOOL_HANDLE, CUmemoryPool, found->pool);
	default:
		return call_missing("this pointer attribute");
	}
}

CUresult impl_cuPointerGetAttribute(void *answer, CUpointer_attribute attribute,
                                    CUdeviceptr address)
{
	REQUIRE(answer && memory_find(address, 1), INVALID_VALUE);
	if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
		TRY(context_check(thread.current));
		REQUIRE(usable_here(address), INVALID_VALUE);
	}
	return describe(answer, attribute, address);
}

CUresult impl_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes,
                                     void **answers, CUdeviceptr address)
{
	for (unsigned i = 0; i < count; i++)
		TRY(describe(answers[i], attributes[i], address));
	return CUDA_SUCCESS;
}

CUresult impl_cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                                    CUdeviceptr address)
{
	struct allocation *found = memory_find(address, 1);

	REQUIRE(value && found && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, INVALID_VALUE);
	found->sync_memops = *(const unsigned *)value;
	return CUDA_SUCCESS;
}
