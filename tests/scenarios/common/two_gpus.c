#include "tests/scenarios/common/two_gpus.h"

#include <errno.h>
#include <string.h>

struct two_gpus two_gpus_open(void)
{
	struct two_gpus gpus;
	int count;

	CHECK(cuInit(0));
	CHECK(cuDeviceGetCount(&count));
	gpus.data_gpu = count > 2 ? 2 : 1;
	gpus.data = gpu_open(gpus.data_gpu);
	gpus.current = gpu_open(0);
	return gpus;
}

void two_gpus_enable_peer(const struct two_gpus *gpus)
{
	int possible;

	CHECK(cuDeviceCanAccessPeer(&possible, 0, gpus->data_gpu));
	if (!possible)
		test_skip("the GPUs are not peers");
	CHECK(cuCtxEnablePeerAccess(gpus->data, 0));
}

static CUdeviceptr filled(allocator *allocate, float value)
{
	CUdeviceptr address = allocate(ELEMENTS * sizeof(value));
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	CHECK(cuMemsetD32(address, bits, ELEMENTS));
	CHECK(cuStreamSynchronize(nullptr));
	return address;
}

struct operands operands_from(allocator *allocate, CUcontext context)
{
	CHECK(cuCtxPushCurrent(context));
	struct operands operands = {context, filled(allocate, 2), filled(allocate, 3),
	                            filled(allocate, 0)};

	CHECK(cuCtxPopCurrent(nullptr));
	return operands;
}

struct operands operands_in(CUcontext context)
{
	return operands_from(gpu_alloc, context);
}

struct kernel_call operands_call(const struct operands *operands)
{
	return call_add(operands->left, operands->right, operands->sum, ELEMENTS);
}

struct kernel_call operands_accessor_call(const struct operands *operands)
{
	return call_add_accessors((struct accessor){ELEMENTS, operands->left, 1},
	                          (struct accessor){ELEMENTS, operands->right, 1},
	                          (struct accessor){ELEMENTS, operands->sum, 1});
}

bool operands_added(const struct operands *operands)
{
	float sum[ELEMENTS];
	unsigned right = 0;

	CHECK(cuCtxPushCurrent(operands->context));
	CHECK(cuMemcpyDtoH(sum, operands->sum, sizeof(sum)));
	CHECK(cuCtxPopCurrent(nullptr));
	for (int i = 0; i < ELEMENTS; i++)
		right += sum[i] == 5;
	return right == ELEMENTS;
}

void expect_finding(const char *event, enum kernel kernel)
{
	EXPECT_EQ(log_count(event, kernel_symbol(kernel)), 1);
	EXPECT(strstr(log_text(event, "library"), program_invocation_short_name));
	EXPECT_EQ(stderr_count("cushion:"), 1);
}

void expect_no_finding(void)
{
	EXPECT_EQ(log_count(nullptr, "\"message\""), 0);
}

void expect_last_launch_on(int gpu)
{
	if (test_on_simulator())
		EXPECT_EQ(sim_last_launch()->gpu, gpu);
}
