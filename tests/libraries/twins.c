/* What a twin inherits, how long it lives, and what is said about it. */
#include "tests/libraries/operations.h"

#include <cublas_v2.h>
#include <cudnn.h>
#include <string.h>

#define CUBLAS "libcublas.so.13"
#define CUBLASLT "libcublasLt.so.13"

/* A cuBLAS handle of the primary context, with a second context current. */
struct scene {
	CUcontext first;
	CUcontext second;
	struct operands operands;
	cublasHandle_t handle;
};

static struct scene set_scene(void)
{
	struct scene scene = {.first = gpu_open(0)};

	scene.operands = operands_make();
	scene.handle = operation_create(&sgemm);
	scene.second = gpu_context(0, 0);
	return scene;
}

static void multiply(const struct scene *scene)
{
	EXPECT_EQ(sgemm.run(scene->handle, &scene->operands), 0);
}

static void expect_products(const struct scene *scene, CUstream stream, int count)
{
	struct result result = operands_read(&scene->operands, stream);
	struct result wanted = operation_reference(&sgemm, count);

	result_expect(&result, &wanted, "at the end");
}

static struct standin_settings settings_used(const struct scene *scene)
{
	struct standin_diary *diary = diary_of(CUBLASLT);

	diary->watching = true;
	multiply(scene);
	return diary->latest.settings;
}

TEST(twin_gets_every_setting, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();

	EXPECT_EQ(cublasSetMathMode(scene.handle, CUBLAS_TF32_TENSOR_OP_MATH), 0);
	EXPECT_EQ(cublasSetPointerMode(scene.handle, CUBLAS_POINTER_MODE_DEVICE), 0);
	EXPECT_EQ(cublasSetAtomicsMode(scene.handle, CUBLAS_ATOMICS_ALLOWED), 0);
	EXPECT_EQ(cublasSetSmCountTarget(scene.handle, 24), 0);
	EXPECT_EQ(cublasSetSmCountTarget(scene.handle, -1), CUBLAS_STATUS_INVALID_VALUE);
	EXPECT_EQ(cublasSetEmulationStrategy(scene.handle, CUBLAS_EMULATION_STRATEGY_EAGER), 0);
	EXPECT_EQ(cublasSetWorkspace(scene.handle, scene.operands.scratch, 4096), 0);

	struct standin_settings used = settings_used(&scene);

	EXPECT_EQ(used.math_mode, CUBLAS_TF32_TENSOR_OP_MATH);
	EXPECT_EQ(used.pointer_mode, CUBLAS_POINTER_MODE_DEVICE);
	EXPECT_EQ(used.atomics_mode, CUBLAS_ATOMICS_ALLOWED);
	EXPECT_EQ(used.sm_target, 24);
	EXPECT_EQ(used.emulation, CUBLAS_EMULATION_STRATEGY_EAGER);
	EXPECT(used.workspace == scene.operands.scratch);
	EXPECT_EQ(used.workspace_size, 4096);
}

TEST(later_settings_reach_the_twin_and_the_original, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();
	CUcontext contexts[] = {scene.second, scene.first};

	multiply(&scene);
	EXPECT_EQ(cublasSetStream(scene.handle, gpu_stream(0)), 0);
	EXPECT_EQ(cublasSetWorkspace(scene.handle, scene.operands.scratch, 4096), 0);
	EXPECT_EQ(cublasSetSmCountTarget(scene.handle, 8), 0);
	for (int i = 0; i < 2; i++) {
		CHECK(cuCtxSetCurrent(contexts[i]));
		EXPECT_EQ(settings_used(&scene).sm_target, 8);
		EXPECT(settings_used(&scene).workspace == scene.operands.scratch);
	}
}

TEST(setting_the_stream_drops_the_twins_workspace, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();

	EXPECT_EQ(cublasSetWorkspace(scene.handle, scene.operands.scratch, 4096), 0);
	EXPECT(settings_used(&scene).workspace);
	EXPECT_EQ(cublasSetStream(scene.handle, nullptr), 0);
	EXPECT(!settings_used(&scene).workspace);
}

TEST(getters_give_what_was_set_and_make_no_twin)
{
	struct scene scene = set_scene();
	CUstream set = gpu_stream(0);
	CUstream stream;
	cublasMath_t mode;

	EXPECT_EQ(cublasSetStream(scene.handle, set), 0);
	EXPECT_EQ(cublasSetMathMode(scene.handle, CUBLAS_PEDANTIC_MATH), 0);
	EXPECT_EQ(cublasGetStream(scene.handle, &stream), 0);
	EXPECT_EQ(cublasGetMathMode(scene.handle, &mode), 0);
	EXPECT(stream == set);
	EXPECT_EQ(mode, CUBLAS_PEDANTIC_MATH);
	EXPECT_EQ(log_count("rebind", nullptr), 0);
}

TEST(twin_is_made_once_and_dies_with_the_handle, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();

	multiply(&scene);
	multiply(&scene);
	EXPECT_EQ(diary_of(CUBLAS)->live_handles, 2);
	EXPECT_EQ(cublasDestroy(scene.handle), 0);
	EXPECT_EQ(diary_of(CUBLAS)->live_handles, 0);
	EXPECT(gpu_current() == scene.second);
}

TEST(handle_that_the_library_gives_twice_lasts_until_both_are_destroyed)
{
	if (test_on_simulator())
		diary_of(CUBLASLT)->has_common_handle = true;

	CUcontext first = gpu_open(0);
	struct result wanted = operation_reference(&lt_matmul, 3);
	struct operands operands = operands_make();
	void *early = operation_create(&lt_matmul);
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);

	EXPECT_EQ(lt_matmul.run(early, &operands), 0);
	gpu_context(0, 0);

	void *late = operation_create(&lt_matmul);

	EXPECT_EQ(lt_matmul.run(late, &operands), 0);
	EXPECT_EQ(log_count("rebind", nullptr), 0);
	EXPECT_EQ(lt_matmul.destroy(early), 0);
	EXPECT_EQ(lt_matmul.set_stream(late, stream), 0);
	EXPECT_EQ(lt_matmul.run(late, &operands), 0);
	EXPECT_EQ(log_count("rebind", "a stream of another context"), 1);
	CHECK(cuCtxSetCurrent(first));

	struct result result = operands_read(&operands, stream);

	result_expect(&result, &wanted, "at the end");
	EXPECT_EQ(lt_matmul.destroy(late), 0);
}

TEST(twin_dies_with_its_context)
{
	struct scene scene = set_scene();

	multiply(&scene);
	CHECK(cuCtxDestroy(scene.second));
	if (test_on_simulator())
		EXPECT_EQ(diary_of(CUBLAS)->live_handles, 1);
	gpu_context(0, 0);
	multiply(&scene);
	expect_products(&scene, nullptr, 2);
}

static void outlives_its_context(void)
{
	const struct operation *operation = (const void *)test_current()->argument;
	CUcontext primary = gpu_open(0);
	struct result wanted = operation_reference(operation, 1);
	struct operands operands = operands_make();
	CUcontext doomed = gpu_context(0, 0);
	void *handle = operation_create(operation);
	bool merged = test_current()->env;

	/* A merged context takes its streams with it, and leaves the handle as it is. */
	EXPECT_EQ(operation->set_stream(handle, merged ? nullptr : gpu_stream(0)), 0);
	CHECK(cuCtxDestroy(doomed));
	CHECK(cuCtxSetCurrent(primary));
	EXPECT_EQ(operation->run(handle, &operands), 0);

	struct result result = operands_read(&operands, nullptr);

	result_expect(&result, &wanted, "after the context has gone");
	EXPECT_EQ(operation->destroy(handle), 0);
	EXPECT_EQ(log_count("rebind", "whose context was destroyed"), !merged);
}

TEST_OF(cublas_handle_outlives_its_context, outlives_its_context, .argument = (long)&sgemm)
TEST_OF(cudnn_handle_outlives_its_context, outlives_its_context, .argument = (long)&winograd)
TEST_OF(cusolver_handle_outlives_its_context, outlives_its_context, .argument = (long)&solve)
TEST_OF(cublas_handle_outlives_a_merged_context, outlives_its_context, .argument = (long)&sgemm,
        .env = "CUSHION_CONTEXTS=merge")
TEST_OF(cudnn_handle_outlives_a_merged_context, outlives_its_context, .argument = (long)&fft_tiling,
        .env = "CUSHION_CONTEXTS=merge")

TEST(handle_keeps_its_settings_across_a_device_reset, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);

	struct scene scene = {.handle = operation_create(&sgemm)};
	cublasMath_t mode;

	EXPECT_EQ(cublasSetMathMode(scene.handle, CUBLAS_PEDANTIC_MATH), 0);
	CHECK(cuDevicePrimaryCtxReset(0));
	gpu_open(0);
	scene.operands = operands_make();
	EXPECT_EQ(cublasGetMathMode(scene.handle, &mode), 0);
	EXPECT_EQ(mode, CUBLAS_PEDANTIC_MATH);
	EXPECT_EQ(settings_used(&scene).math_mode, CUBLAS_PEDANTIC_MATH);
}

static void multiply_in_second(void *argument)
{
	const struct scene *scene = argument;

	CHECK(cuCtxSetCurrent(scene->second));
	multiply(scene);
}

/* No thread switches context here, so only the handle links the two default streams. */
TEST(twin_on_another_thread_keeps_the_handles_order, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();

	CHECK(cuCtxSetCurrent(scene.first));
	multiply(&scene);
	run_on_thread(multiply_in_second, &scene);
	multiply(&scene);
	expect_products(&scene, nullptr, 3);
}

static void multiply_with_no_context(void *scene)
{
	multiply(scene);
}

TEST(thread_with_no_context_uses_the_handles)
{
	struct scene scene = set_scene();

	CHECK(cuCtxSetCurrent(scene.first));
	run_on_thread(multiply_with_no_context, &scene);
	expect_products(&scene, nullptr, 1);
	EXPECT_EQ(log_count("rebind", nullptr), 0);
}

TEST(programs_green_stream_needs_no_repair)
{
	struct scene scene = set_scene();

	CHECK(cuCtxSetCurrent(scene.first));

	CUstream stream = gpu_green_stream(gpu_green_context(0, 16));

	/* The stand-in takes no stream of a green context, but must be the one to say so. */
	if (test_on_simulator()) {
		EXPECT(cublasSetStream(scene.handle, stream));
		return;
	}
	EXPECT_EQ(cublasSetStream(scene.handle, stream), 0);
	multiply(&scene);
	expect_products(&scene, stream, 1);
	EXPECT_EQ(log_count("rebind", nullptr), 0);
}

TEST(twin_is_made_during_a_capture)
{
	struct scene scene = set_scene();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUgraph captured;
	CUgraphExec executable;

	EXPECT_EQ(cublasSetStream(scene.handle, stream), 0);
	EXPECT_EQ(cublasSetWorkspace(scene.handle, scene.operands.scratch,
	                             scene.operands.scratch_size),
	          0);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	multiply(&scene);
	CHECK(cuStreamEndCapture(stream, &captured));
	CHECK(cuGraphInstantiate(&executable, captured, 0));
	CHECK(cuGraphLaunch(executable, stream));
	CHECK(cuGraphLaunch(executable, stream));
	expect_products(&scene, stream, 2);
}

TEST(dropout_call_has_its_handle_in_second_place)
{
	gpu_open(0);

	struct operands operands = operands_make();
	void *handle = operation_create(&winograd);
	cudnnDropoutDescriptor_t dropout = nullptr;

	gpu_context(0, 0);
	EXPECT_EQ(cudnnCreateDropoutDescriptor(&dropout), 0);
	EXPECT_EQ(cudnnSetDropoutDescriptor(dropout, handle, 0.25F, operands.scratch,
	                                    operands.scratch_size, 1),
	          0);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(log_count("rebind", "cudnnSetDropoutDescriptor"), 1);
}

TEST(repair_names_the_caller_the_call_and_the_fix_once)
{
	struct scene scene = set_scene();

	multiply(&scene);
	multiply(&scene);
	EXPECT_EQ(stderr_count(
			  "twins called cublasSgemm_v2 with a cuBLAS handle from another context; "
			  "ran it on a twin; to fix the source, keep one handle per context"),
	          1);
	EXPECT_EQ(stderr_count("cublasLtMatmul"), 0);
	EXPECT(!strcmp(log_text("rebind", "library"), "twins"));
}

TEST(call_fails_cleanly_when_no_twin_can_be_made, .needs = NEEDS_SIMULATOR)
{
	struct scene scene = set_scene();

	diary_of(CUBLAS)->exhausted = true;
	EXPECT_EQ(sgemm.run(scene.handle, &scene.operands), CUBLAS_STATUS_EXECUTION_FAILED);
	EXPECT_EQ(stderr_count("could not move it"), 1);
	diary_of(CUBLAS)->exhausted = false;
	multiply(&scene);
	expect_products(&scene, nullptr, 1);
}

TEST(disabled_cushion_repairs_nothing, .needs = NEEDS_SIMULATOR, .env = "CUSHION_DISABLE=1")
{
	struct scene scene = set_scene();

	EXPECT(sgemm.run(scene.handle, &scene.operands));
	CHECK(cuCtxSetCurrent(scene.first));
	multiply(&scene);
}
