#include "tests/scenarios/common/worker.h"

#include <string.h>

#define INPUT_BYTES (INPUT_FLOATS * sizeof(float))

static CUdeviceptr target_in(unsigned layer)
{
	return layers[layer].device + WRITTEN_AT * sizeof(float);
}

CUdeviceptr layer_expect_sum(unsigned layer, unsigned value)
{
	for (unsigned i = 0; i < INPUT_FLOATS; i++)
		layers[layer].host[WRITTEN_AT + i] += (float)(value + i + 1);
	return target_in(layer);
}

static CUdeviceptr expect_input(unsigned layer, unsigned value)
{
	memset(&layers[layer].host[WRITTEN_AT], 0, INPUT_BYTES);
	return layer_expect_sum(layer, value);
}

/* Returns the bits of the one float that is to be written. */
static uint32_t expect_word(unsigned layer, unsigned value)
{
	uint32_t bits;

	layers[layer].host[WRITTEN_AT] = -(float)value;
	memcpy(&bits, &layers[layer].host[WRITTEN_AT], sizeof(bits));
	return bits;
}

static struct kernel_call call_in_place(unsigned layer, unsigned value)
{
	CUdeviceptr target = layer_expect_sum(layer, value);

	return call_add(target, worker_input(value), target, INPUT_FLOATS);
}

static uint64_t finish(CUresult result)
{
	CHECK(result);
	CHECK(cuCtxSynchronize());
	return 0;
}

static uint64_t write_by_the_kernel_that_read_it(unsigned layer, unsigned value)
{
	return finish(kernel_launch(call_in_place(layer, value), nullptr));
}

uint64_t write_by_another_kernel(unsigned layer, unsigned value)
{
	return finish(kernel_launch(call_spin_write(target_in(layer), expect_word(layer, value), 0),
	                            nullptr));
}

static uint64_t write_through_a_struct(unsigned layer, unsigned value)
{
	struct accessor target = {INPUT_FLOATS, layer_expect_sum(layer, value), 1};
	struct accessor input = {INPUT_FLOATS, worker_input(value), 1};

	return finish(kernel_launch(call_add_accessors(target, input, target), nullptr));
}

uint64_t write_by_a_copy_from_the_host(unsigned layer, unsigned value)
{
	return finish(cuMemcpyHtoD(expect_input(layer, value), &layers[layer].host[WRITTEN_AT],
	                           INPUT_BYTES));
}

static uint64_t write_by_a_copy_on_the_device(unsigned layer, unsigned value)
{
	return finish(cuMemcpyAsync(expect_input(layer, value), worker_input(value), INPUT_BYTES,
	                            CU_STREAM_PER_THREAD));
}

static uint64_t write_by_a_2d_copy(unsigned layer, unsigned value)
{
	CUDA_MEMCPY2D copy = {
		.srcMemoryType = CU_MEMORYTYPE_DEVICE,
		.srcDevice = worker_input(value),
		.srcPitch = INPUT_BYTES / 2,
		.dstMemoryType = CU_MEMORYTYPE_DEVICE,
		.dstDevice = expect_input(layer, value),
		.dstPitch = INPUT_BYTES / 2,
		.WidthInBytes = INPUT_BYTES / 2,
		.Height = 2,
	};

	return finish(cuMemcpy2D(&copy));
}

static uint64_t write_by_a_set(unsigned layer, unsigned value)
{
	return finish(cuMemsetD32(target_in(layer), expect_word(layer, value), 1));
}

static uint64_t write_by_a_stream_write(unsigned layer, unsigned value)
{
	return finish(
		cuStreamWriteValue32(nullptr, target_in(layer), expect_word(layer, value), 0));
}

/* A merge between the making of a graph and its launch must leave what it writes alone. */
static uint64_t launch_later(CUgraphExec graph)
{
	workers_merge(0, 0);
	finish(cuGraphLaunch(graph, nullptr));
	return finish(cuGraphExecDestroy(graph));
}

static uint64_t write_by_a_captured_graph(unsigned layer, unsigned value)
{
	static CUstream stream;

	stream = stream ?: gpu_stream(CU_STREAM_NON_BLOCKING);
	return launch_later(gpu_capture(call_in_place(layer, value), stream));
}

static uint64_t write_by_a_built_graph(unsigned layer, unsigned value)
{
	struct kernel_call call = call_in_place(layer, value);
	CUDA_KERNEL_NODE_PARAMS params = kernel_node(&call);
	CUgraphNode node;
	CUgraph graph;

	CHECK(cuGraphCreate(&graph, 0));
	CHECK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &params));
	launch_later(instantiate(graph));
	return finish(cuGraphDestroy(graph));
}

job *const layer_writes[WRITE_COUNT] = {
	write_by_the_kernel_that_read_it,
	write_by_another_kernel,
	write_through_a_struct,
	write_by_a_copy_from_the_host,
	write_by_a_copy_on_the_device,
	write_by_a_2d_copy,
	write_by_a_set,
	write_by_a_stream_write,
	write_by_a_captured_graph,
	write_by_a_built_graph,
};
