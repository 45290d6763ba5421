/*
 * Caffe's habits. A convolution runs each group with a handle and a blocking stream of its own, and
 * joins them by an empty kernel on the default stream. A thread uploads the next batch meanwhile.
 */
#include "tests/libraries/operations.h"

#include <pthread.h>

#define GROUPS 3
#define ITERATIONS 4

struct net {
	CUcontext context;
	struct operands groups[GROUPS];
	void *convolutions[GROUPS];
	void *cublas;
	void *generator;
	struct operands top;
	/* Pinned, and its copy on the device. */
	struct result *batch;
	CUdeviceptr prefetched[2];
	int iteration;
	/* Waits after each call, which gives the results to compare with. */
	bool careful;
};

static void *prefetch(void *argument)
{
	struct net *net = argument;

	CHECK(cuCtxSetCurrent(net->context));

	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	for (int i = 0; i < OPERAND_FLOATS; i++)
		net->batch->values[i] = (float)((i + net->iteration) % 3);
	CHECK(cuMemcpyHtoDAsync(net->prefetched[net->iteration % 2], net->batch,
	                        sizeof(*net->batch), stream));
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuStreamDestroy(stream));
	return nullptr;
}

static struct net make_net(bool careful)
{
	struct net net = {.context = gpu_current(), .careful = careful, .top = operands_make()};

	for (int i = 0; i < GROUPS; i++) {
		net.groups[i] = operands_make();
		net.convolutions[i] = operation_create(&implicit_gemm);
		EXPECT_EQ(implicit_gemm.set_stream(net.convolutions[i], gpu_stream(0)), 0);
	}
	net.cublas = operation_create(&sgemm);
	net.generator = operation_create(&generate);
	net.batch = gpu_alloc_host(sizeof(*net.batch));
	for (int i = 0; i < 2; i++)
		net.prefetched[i] = gpu_alloc(sizeof(*net.batch));
	return net;
}

static void run(const struct net *net, const struct operation *operation, void *handle,
                const struct operands *operands)
{
	if (net->careful)
		CHECK(cuCtxSynchronize());
	EXPECT_EQ(operation->run(handle, operands), 0);
	if (net->careful)
		CHECK(cuCtxSynchronize());
}

static void forward(const struct net *net, CUdeviceptr batch)
{
	struct operands noise = {.out = net->groups[0].out};

	run(net, &generate, net->generator, &noise);
	for (int i = 0; i < GROUPS; i++) {
		CHECK(cuMemcpyDtoD(gpu_address(net->groups[i].in), batch, sizeof(struct result)));
		operands_disturb(&net->groups[i], nullptr, (float)(10 + i));
	}
	for (int i = 0; i < GROUPS; i++)
		run(net, &implicit_gemm, net->convolutions[i], &net->groups[i]);
	CHECK(kernel_launch(call_empty(), nullptr));
	for (int i = 0; i < GROUPS; i++) {
		struct operands product = net->top;

		product.in = net->groups[i].out;
		run(net, &sgemm, net->cublas, &product);
	}
}

static struct result train(bool careful)
{
	struct net net = make_net(careful);
	struct result loss;
	pthread_t thread;

	prefetch(&net);
	for (int i = 0; i < ITERATIONS; i++) {
		net.iteration = i + 1;
		EXPECT_EQ(pthread_create(&thread, nullptr, prefetch, &net), 0);
		forward(&net, net.prefetched[i % 2]);
		CHECK(cuMemcpyDtoH(&loss, gpu_address(net.top.out), sizeof(loss)));
		EXPECT_EQ(pthread_join(thread, nullptr), 0);
	}
	return loss;
}

static void trains_in_order(void)
{
	gpu_open(0);
	if (test_current()->argument)
		gpu_context(0, 0);

	struct result wanted = train(true);
	struct result loss = train(false);

	result_expect(&loss, &wanted, "after training");
	EXPECT_EQ(stderr_count("cushion:"), 0);
}

TEST_OF(caffe_trains_without_cushion, trains_in_order, .without_shim = true)
TEST_OF(caffe_trains_with_no_limit, trains_in_order)
TEST_OF(caffe_trains_under_an_sm_limit, trains_in_order, .env = "CUSHION_SMS=32")
TEST_OF(caffe_trains_in_a_merged_context, trains_in_order, .env = "CUSHION_CONTEXTS=merge",
        .argument = 1)
