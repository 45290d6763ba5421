/*
 * Launches whose blocks must all run at once stay in the cap if they fit; if not, they run wider.
 */
#include "tests/scenarios/common/scenario.h"

#define BLOCKS_PER_SM 2
#define FITTING (CAP * BLOCKS_PER_SM)
#define TOO_MANY (2 * FITTING)
#define LARGE_CLUSTER 16
#define PATIENCE MILLISECONDS(2000)

typedef CUresult barrier_launcher(CUdeviceptr state, unsigned blocks, CUstream stream);

static CUresult launch_plain(CUdeviceptr state, unsigned blocks, CUstream stream)
{
	return kernel_launch(call_grid_barrier(state, blocks, PATIENCE), stream);
}

static CUresult launch_nccl(CUdeviceptr state, unsigned blocks, CUstream stream)
{
	return kernel_launch(call_nccl(state, blocks, PATIENCE), stream);
}

static CUresult launch_cooperative(CUdeviceptr state, unsigned blocks, CUstream stream)
{
	return launch_cooperatively(call_grid_barrier(state, blocks, PATIENCE), stream);
}

static CUresult launch_with(CUlaunchAttribute attribute, struct kernel_call call, CUstream stream)
{
	CUlaunchConfig config = launch_config(&call, stream);

	config.attrs = &attribute;
	config.numAttrs = 1;
	return cuLaunchKernelEx(&config, launchable(&call), kernel_params(&call), nullptr);
}

static CUresult launch_cooperative_ex(CUdeviceptr state, unsigned blocks, CUstream stream)
{
	CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
	                               .value.cooperative = 1};

	return launch_with(attribute, call_grid_barrier(state, blocks, PATIENCE), stream);
}

static CUresult launch_one_cluster(CUdeviceptr state, unsigned blocks, CUstream stream)
{
	CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
	                               .value.clusterDim = {blocks, 1, 1}};

	return launch_with(attribute, call_grid_barrier(state, blocks, PATIENCE), stream);
}

static void open_with_large_clusters(void)
{
	gpu_open(0);
	CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
	                           kernel_handle(KERNEL_GRID_BARRIER), 0));
}

static CUdeviceptr new_state(void)
{
	return gpu_alloc(sizeof(struct barrier_state));
}

/* Expects that all blocks met, and counts their SMs. */
static unsigned sms_of_meeting(CUdeviceptr address, unsigned blocks)
{
	struct barrier_state state;

	CHECK(cuMemcpyDtoH(&state, address, sizeof(state)));
	EXPECT_EQ(state.timed_out, 0);
	EXPECT_EQ(state.arrived, blocks);
	return sm_record_count(&state.sms);
}

/* The launch has slow work before it and a read after it, so it must also keep its place. */
static unsigned meet(barrier_launcher *launch, unsigned blocks, bool captured)
{
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);
	CUdeviceptr state = new_state();
	CUdeviceptr arrived = state + offsetof(struct barrier_state, arrived);

	if (captured)
		capture_begin(stream);
	CHECK(kernel_launch(call_spin_write(arrived, 0, SLOW), stream));
	CHECK(launch(state, blocks, stream));
	if (captured)
		CHECK(cuGraphLaunch(instantiate(capture_end(stream)), stream));
	unsigned sms = sms_of_meeting(state, blocks);

	EXPECT_EQ(sms_seen(stream), shown_sms());
	return sms;
}

TEST(barriers_sized_by_the_sm_count_finish_inside_the_cap, IN_A_CAP)
{
	open_with_large_clusters();
	unsigned blocks = shown_sms() * BLOCKS_PER_SM;

	EXPECT_EQ(meet(launch_plain, blocks, false), CAP);
	EXPECT_EQ(meet(launch_cooperative, blocks, false), CAP);
	EXPECT_EQ(meet(launch_cooperative_ex, blocks, true), CAP);
	EXPECT_EQ(meet(launch_nccl, CAP, false), CAP);
	EXPECT(meet(launch_one_cluster, 2, true) > 0);
	EXPECT_EQ(log_count("wide_launch", nullptr), 0);
}

static void expect_runs_wider(barrier_launcher *launch, unsigned blocks, enum kernel kernel)
{
	bool captured = test_current()->argument;

	open_with_large_clusters();
	for (int round = 0; round < 2; round++)
		EXPECT(meet(launch, blocks, captured) >= blocks / BLOCKS_PER_SM);
	EXPECT_EQ(log_count("wide_launch", kernel_symbol(kernel)), 1);
	EXPECT_EQ(stderr_count(kernel_symbol(kernel)), 1);
}

#define TEST_ALSO_CAPTURED(name, ...)                                                              \
	static void name(void);                                                                    \
	TEST_OF(name##_during_capture, name, .argument = true, __VA_ARGS__)                        \
	TEST(name, __VA_ARGS__)

TEST_ALSO_CAPTURED(large_cooperative_launch_runs_wider, IN_A_CAP)
{
	expect_runs_wider(launch_cooperative, TOO_MANY, KERNEL_GRID_BARRIER);
}

TEST_ALSO_CAPTURED(large_launch_with_the_cooperative_attribute_runs_wider, IN_A_CAP)
{
	expect_runs_wider(launch_cooperative_ex, TOO_MANY, KERNEL_GRID_BARRIER);
}

TEST_ALSO_CAPTURED(large_cluster_runs_wider, .env = "CUSHION_SMS=8")
{
	expect_runs_wider(launch_one_cluster, LARGE_CLUSTER, KERNEL_GRID_BARRIER);
}

TEST_ALSO_CAPTURED(large_collective_runs_wider, IN_A_CAP)
{
	expect_runs_wider(launch_nccl, TOO_MANY, KERNEL_NCCL);
}

TEST(launch_too_large_for_the_whole_gpu_keeps_its_error, IN_A_CAP)
{
	gpu_open(0);
	EXPECT_RESULT(launch_cooperative(new_state(), 10000, nullptr),
	              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
	EXPECT_EQ(sms_seen(nullptr), CAP);
}

TEST(driver_refuses_these_launches_on_few_sms, .without_shim = true)
{
	open_with_large_clusters();
	CUstream stream = gpu_green_stream(gpu_green_context(0, 8));

	EXPECT_RESULT(launch_cooperative(new_state(), TOO_MANY, stream),
	              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
	EXPECT_RESULT(launch_one_cluster(new_state(), LARGE_CLUSTER, stream),
	              CUDA_ERROR_INVALID_CLUSTER_SIZE);
}
