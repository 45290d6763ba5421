/* One 3x3 convolution, through each of cuDNN's classic algorithms and through its graph API. */
#include "tests/libraries/operations.h"

#include <cudnn.h>

/* The channels, the height and the width. */
#define EXTENT INT64_C(16)
#define ENGINES_TRIED 64

static const float one = 1;

HANDLE_FUNCTIONS(cudnn, cudnnCreate, cudnnSetStream, cudnnDestroy)

static int convolve(void *handle, const struct operands *operands,
                    cudnnConvolutionFwdAlgo_t algorithm)
{
	static cudnnTensorDescriptor_t image;
	static cudnnFilterDescriptor_t filter;
	static cudnnConvolutionDescriptor_t convolution;

	if (!image) {
		EXPECT_EQ(cudnnCreateTensorDescriptor(&image), 0);
		EXPECT_EQ(cudnnCreateFilterDescriptor(&filter), 0);
		EXPECT_EQ(cudnnCreateConvolutionDescriptor(&convolution), 0);
		EXPECT_EQ(cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1,
		                                     EXTENT, EXTENT, EXTENT),
		          0);
		EXPECT_EQ(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
		                                     EXTENT, EXTENT, 3, 3),
		          0);
		EXPECT_EQ(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1,
		                                          CUDNN_CROSS_CORRELATION,
		                                          CUDNN_DATA_FLOAT),
		          0);
	}
	return cudnnConvolutionForward(handle, &one, image, operands->in, filter, operands->weights,
	                               convolution, algorithm, operands->scratch,
	                               operands->scratch_size, &one, image, operands->out);
}

#define CONVOLUTION(name, algorithm)                                                               \
	static int run_##name(void *handle, const struct operands *operands)                       \
	{                                                                                          \
		return convolve(handle, operands, CUDNN_CONVOLUTION_FWD_ALGO_##algorithm);         \
	}                                                                                          \
	const struct operation name = OPERATION("cudnnConvolutionForward", cudnn, run_##name)

CONVOLUTION(implicit_gemm, IMPLICIT_GEMM);
CONVOLUTION(fft_tiling, FFT_TILING);
/* Hopper has only this form of it. */
CONVOLUTION(winograd, WINOGRAD_NONFUSED);

typedef cudnnBackendDescriptor_t descriptor;

/* Sets an attribute to the values that follow, which have the C type `element`. */
#define SET(target, attribute, type, element, ...)                                                 \
	do {                                                                                       \
		element values[] = {__VA_ARGS__};                                                  \
		EXPECT_EQ(cudnnBackendSetAttribute(target, CUDNN_ATTR_##attribute,                 \
		                                   CUDNN_TYPE_##type,                              \
		                                   sizeof(values) / (sizeof(element)), values),    \
		          0);                                                                      \
	} while (0)
#define SET_NUMBERS(target, attribute, ...) SET(target, attribute, INT64, int64_t, __VA_ARGS__)
#define SET_PART(target, attribute, part)                                                          \
	SET(target, attribute, BACKEND_DESCRIPTOR, descriptor, part)

static descriptor begin(cudnnBackendDescriptorType_t type)
{
	descriptor made;

	EXPECT_EQ(cudnnBackendCreateDescriptor(type, &made), 0);
	return made;
}

static descriptor finish(descriptor made)
{
	EXPECT_EQ(cudnnBackendFinalize(made), 0);
	return made;
}

static descriptor make_tensor(int64_t id, int64_t count, int64_t side)
{
	descriptor tensor = begin(CUDNN_BACKEND_TENSOR_DESCRIPTOR);

	SET(tensor, TENSOR_DATA_TYPE, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT);
	SET_NUMBERS(tensor, TENSOR_DIMENSIONS, count, EXTENT, side, side);
	SET_NUMBERS(tensor, TENSOR_STRIDES, EXTENT * side * side, side * side, side, 1);
	SET_NUMBERS(tensor, TENSOR_UNIQUE_ID, id);
	SET_NUMBERS(tensor, TENSOR_BYTE_ALIGNMENT, 16);
	return finish(tensor);
}

static descriptor make_convolution(void)
{
	descriptor convolution = begin(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);

	SET(convolution, CONVOLUTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT);
	SET(convolution, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, cudnnConvolutionMode_t,
	    CUDNN_CROSS_CORRELATION);
	SET_NUMBERS(convolution, CONVOLUTION_SPATIAL_DIMS, 2);
	SET_NUMBERS(convolution, CONVOLUTION_PRE_PADDINGS, 1, 1);
	SET_NUMBERS(convolution, CONVOLUTION_POST_PADDINGS, 1, 1);
	SET_NUMBERS(convolution, CONVOLUTION_DILATIONS, 1, 1);
	SET_NUMBERS(convolution, CONVOLUTION_FILTER_STRIDES, 1, 1);
	return finish(convolution);
}

static descriptor make_graph(void *handle)
{
	descriptor forward = begin(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
	descriptor made = begin(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);

	SET_PART(forward, OPERATION_CONVOLUTION_FORWARD_X, make_tensor('x', 1, EXTENT));
	SET_PART(forward, OPERATION_CONVOLUTION_FORWARD_W, make_tensor('w', EXTENT, 3));
	SET_PART(forward, OPERATION_CONVOLUTION_FORWARD_Y, make_tensor('y', 1, EXTENT));
	SET_PART(forward, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, make_convolution());
	SET(forward, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, float, 1);
	SET(forward, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, float, 1);
	SET_PART(made, OPERATIONGRAPH_OPS, finish(forward));
	SET(made, OPERATIONGRAPH_HANDLE, HANDLE, void *, handle);
	return finish(made);
}

/* Null if the engine cannot run the graph. */
static descriptor try_engine(void *handle, descriptor operations, int64_t index)
{
	descriptor engine = begin(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
	descriptor configuration = begin(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
	descriptor plan = begin(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);

	SET_PART(engine, ENGINE_OPERATION_GRAPH, operations);
	SET_NUMBERS(engine, ENGINE_GLOBAL_INDEX, index);
	if (cudnnBackendFinalize(engine))
		return nullptr;
	SET_PART(configuration, ENGINECFG_ENGINE, engine);
	if (cudnnBackendFinalize(configuration))
		return nullptr;
	SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, void *, handle);
	SET_PART(plan, EXECUTION_PLAN_ENGINE_CONFIG, configuration);
	return cudnnBackendFinalize(plan) ? nullptr : plan;
}

/* A plan with no workspace would not show what becomes of one. */
static bool uses_workspace(descriptor plan)
{
	int64_t size = 0;
	int64_t count;

	EXPECT_EQ(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
	                                   CUDNN_TYPE_INT64, 1, &count, &size),
	          0);
	return size > 0 && (size_t)size <= operands_scratch_size();
}

static descriptor make_plan(void *handle)
{
	descriptor operations = make_graph(handle);

	for (int64_t index = 0; index < ENGINES_TRIED; index++) {
		descriptor plan = try_engine(handle, operations, index);
		void *stored = nullptr;
		int64_t count;

		if (!plan || !uses_workspace(plan))
			continue;
		if (!cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE,
		                              CUDNN_TYPE_HANDLE, 1, &count, (void *)&stored))
			EXPECT(stored == handle);
		return plan;
	}
	FAIL("no engine runs the graph");
}

/* Every plan runs twice, so some are built in one context and run in another. */
static int run_graph(void *handle, const struct operands *operands)
{
	static descriptor spare_plan;
	static void *spare_handle;
	descriptor plan = spare_handle == handle ? spare_plan : nullptr;
	descriptor pack = begin(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);

	spare_handle = plan ? nullptr : handle;
	if (!plan)
		plan = spare_plan = make_plan(handle);
	SET_NUMBERS(pack, VARIANT_PACK_UNIQUE_IDS, 'x', 'w', 'y');
	SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, void *, operands->in, operands->weights,
	    operands->out);
	SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, void *, operands->scratch);

	int status = cudnnBackendExecute(handle, plan, finish(pack));

	return status ?: (int)cudnnBackendDestroyDescriptor(pack);
}

const struct operation graph = OPERATION("cudnnBackendExecute", cudnn, run_graph);
