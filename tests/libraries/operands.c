#include "tests/libraries/operations.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define OPERAND_SIZE sizeof(struct result)

/* The harness loads eagerly, which for these libraries takes many seconds in each context. */
[[gnu::constructor]] static void load_lazily(void)
{
	setenv("CUDA_MODULE_LOADING", "LAZY", true);
}

static float *upload(const struct result *values)
{
	CUdeviceptr address = gpu_alloc(OPERAND_SIZE);

	CHECK(cuMemcpyHtoD(address, values, OPERAND_SIZE));
	return (float *)address;
}

size_t operands_scratch_size(void)
{
	return test_on_simulator() ? OPERAND_SIZE : 16 << 20;
}

struct operands operands_make(void)
{
	struct operands operands = {.scratch_size = operands_scratch_size()};
	struct result in;
	struct result weights;

	for (int i = 0; i < OPERAND_FLOATS; i++) {
		in.values[i] = (float)(i % 7 + 1);
		weights.values[i] = i % (SIDE + 1) ? (float)(i % 5 - 1) / 256 : 1;
	}
	operands.in = upload(&in);
	operands.out = upload(&in);
	operands.weights = upload(&weights);
	operands.scratch = (char *)gpu_alloc(operands.scratch_size);
	CHECK(cuCtxSynchronize());
	return operands;
}

struct result operands_read(const struct operands *operands, CUstream stream)
{
	struct result result;

	CHECK(cuMemcpyDtoHAsync(&result, gpu_address(operands->out), OPERAND_SIZE, stream));
	CHECK(cuStreamSynchronize(stream));
	return result;
}

void operands_disturb(const struct operands *operands, CUstream stream, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));

	/* Older drivers have no kernel that runs on any context's stream. */
	if (gpu_driver_version() < 12000)
		CHECK(cuMemsetD32Async(gpu_address(operands->in), bits, 1, stream));
	else
		CHECK(kernel_launch(
			call_spin_write(gpu_address(operands->in), bits, MILLISECONDS(5)), stream));
}

void result_expect(const struct result *actual, const struct result *wanted, const char *when)
{
	for (int i = 0; i < OPERAND_FLOATS; i++) {
		float error = __builtin_fabsf(actual->values[i] - wanted->values[i]);

		if (!(error <= 0.01F + 1e-4F * __builtin_fabsf(wanted->values[i])))
			FAIL("%s: out[%d] is %g, not %g", when, i, actual->values[i],
			     wanted->values[i]);
	}
}

void *operation_create(const struct operation *operation)
{
	void *handle = nullptr;

	EXPECT_EQ(operation->create(&handle), 0);
	return handle;
}

struct result operation_reference(const struct operation *operation, int count)
{
	struct operands operands = operands_make();
	void *handle = operation_create(operation);

	for (int i = 0; i < count; i++)
		EXPECT_EQ(operation->run(handle, &operands), 0);

	struct result result = operands_read(&operands, nullptr);

	EXPECT_EQ(operation->destroy(handle), 0);
	return result;
}

struct standin_diary *diary_of(const char *soname)
{
	void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
	struct standin_diary *diary = library ? dlsym(library, "standin_diary") : nullptr;

	EXPECT(diary);
	return diary;
}

size_t free_memory(void)
{
	size_t available;
	size_t total;

	CHECK(cuMemGetInfo(&available, &total));
	return available;
}
