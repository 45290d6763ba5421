/* Long products in a background tenant. On 8 SMs, small matrices are long enough to be cut. */
#include "tests/libraries/operations.h"
#include "tests/scenarios/common/neighbour.h"
#include "tests/sim/sim.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BACKGROUND .needs = NEEDS_SIMULATOR, .env = "CUSHION_SMS=8 CUSHION_PRIORITY=background"

#define FLOATS (1 << 20)
#define BYTES (FLOATS * sizeof(float))
/* Enough for a trial, and for another with the program's own choice of kernel. */
#define CALLS 5

struct job {
	int (*call)(const struct job *job);
	int m, n, k, batch;
	cublasOperation_t transa, transb;
	float alpha, beta;
	float *a, *b, *c, *d, *bias;
	/* For cuBLASLt only. */
	cublasLtEpilogue_t epilogue;
	cublasLtOrder_t order;
	const cublasLtMatmulAlgo_t *algo;
	float *amax;
	int extra_rows_of_b;
};

static cublasHandle_t handle;
static CUstream stream;
static void *workspace;
static float *values;

/* The columns are padded, so that an offset that ignores `ld` goes wrong. */
static int ld_of(bool flipped, int rows, int columns)
{
	return (flipped ? columns : rows) + 4;
}

static int64_t stride_of(int rows, int columns)
{
	return (int64_t)(rows + 4) * (columns + 4);
}

#define MATRIX(name, transposed, rows, columns, ...)                                               \
	job->name __VA_OPT__(, ) __VA_ARGS__, ld_of(transposed, job->rows, job->columns)
#define STRIDED(name, transposed, rows, columns, ...)                                              \
	MATRIX(name, transposed, rows, columns __VA_OPT__(, ) __VA_ARGS__),                        \
		stride_of(job->rows, job->columns)
#define ARGUMENTS(form, ...)                                                                       \
	handle, job->transa, job->transb, job->m, job->n, job->k, &job->alpha,                     \
		form(a, job->transa, m, k __VA_OPT__(, ) __VA_ARGS__),                             \
		form(b, job->transb, k, n __VA_OPT__(, ) __VA_ARGS__), &job->beta,                 \
		form(d, false, m, n __VA_OPT__(, ) __VA_ARGS__)

static int gemm(const struct job *job)
{
	return cublasSgemm(ARGUMENTS(MATRIX));
}

static int gemm_ex_64(const struct job *job)
{
	return cublasGemmEx_64(ARGUMENTS(MATRIX, CUDA_R_32F), CUBLAS_COMPUTE_32F,
	                       CUBLAS_GEMM_DEFAULT);
}

static int batched(const struct job *job)
{
	return cublasSgemmStridedBatched(ARGUMENTS(STRIDED), job->batch);
}

static int batched_ex(const struct job *job)
{
	return cublasGemmStridedBatchedEx(ARGUMENTS(STRIDED, CUDA_R_32F), job->batch,
	                                  CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

#define SET_LAYOUT(name, value)                                                                    \
	EXPECT_EQ(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_##name,         \
	                                           &(value), sizeof(value)),                       \
	          0)
#define SET_DESC(name, value)                                                                      \
	EXPECT_EQ(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_##name, &(value),     \
	                                         sizeof(value)),                                   \
	          0)

static cublasLtMatrixLayoutOpaque_t layout_of(const struct job *job, bool transposed, int rows,
                                              int columns)
{
	int64_t stride = stride_of(rows, columns);
	cublasLtMatrixLayoutOpaque_t layout;

	cublasLtMatrixLayoutInit(
		&layout, CUDA_R_32F, transposed ? columns : rows, transposed ? rows : columns,
		ld_of(transposed != (job->order == CUBLASLT_ORDER_ROW), rows, columns));
	SET_LAYOUT(ORDER, job->order);
	SET_LAYOUT(BATCH_COUNT, job->batch);
	SET_LAYOUT(STRIDED_BATCH_OFFSET, stride);
	return layout;
}

static int matmul(const struct job *job)
{
	cublasLtMatrixLayoutOpaque_t a = layout_of(job, job->transa, job->m, job->k);
	cublasLtMatrixLayoutOpaque_t b =
		layout_of(job, job->transb, job->k + job->extra_rows_of_b, job->n);
	cublasLtMatrixLayoutOpaque_t d = layout_of(job, false, job->m, job->n);
	cublasLtMatmulDescOpaque_t desc;
	int64_t bias_stride = job->m;

	cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F);
	SET_DESC(TRANSA, job->transa);
	SET_DESC(TRANSB, job->transb);
	SET_DESC(EPILOGUE, job->epilogue);
	SET_DESC(BIAS_POINTER, job->bias);
	SET_DESC(BIAS_BATCH_STRIDE, bias_stride);
	SET_DESC(AMAX_D_POINTER, job->amax);
	return cublasLtMatmul((cublasLtHandle_t)handle, &desc, &job->alpha, job->a, &a, job->b, &b,
	                      &job->beta, job->c, &d, job->d, &d, job->algo, workspace, 256,
	                      stream);
}

static float *upload(int shift)
{
	CUdeviceptr address = gpu_alloc(BYTES);

	CHECK(cuMemcpyHtoD(address, values + shift, BYTES));
	return (float *)address;
}

/* Its 4 x 4 units of results, the last ones ragged, make four waves. */
static struct job open_alone(void)
{
	gpu_open(0);
	values = reallocarray(values, FLOATS + 8, sizeof(float));
	EXPECT(values);
	for (unsigned i = 0; i < FLOATS + 8; i++)
		values[i] = (float)(i * 2654435761U >> 8) / 7e6F - 1;
	handle = operation_create(&sgemm);
	stream = gpu_stream(0);
	workspace = (void *)gpu_alloc(256);
	EXPECT_EQ(cublasSetStream(handle, stream), 0);

	float *d = upload(0);

	return (struct job){gemm,
	                    900,
	                    1000,
	                    1000,
	                    1,
	                    .alpha = 1,
	                    .a = upload(1),
	                    .b = upload(2),
	                    .c = d,
	                    .d = d,
	                    .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
}

static void become_urgent(void)
{
	setenv("CUSHION_PRIORITY", "urgent", true);
}

static struct job open_beside_urgent(void)
{
	struct neighbour urgent = neighbour_start(nullptr, become_urgent);

	EXPECT(neighbour_sms(&urgent));
	return open_alone();
}

static unsigned launches_of(const struct job *job)
{
	unsigned before = sim_launch_count();

	EXPECT_EQ(job->call(job), 0);
	return sim_launch_count() - before;
}

/* Every call, whole or not, must give the bits of the first. Returns the last one's launches. */
static unsigned repeat(const struct job *job)
{
	static char results[2][BYTES];
	unsigned launches = 0;

	for (int i = 0; i < CALLS; i++) {
		CHECK(cuMemcpyHtoD(gpu_address(job->d), values, BYTES));
		launches = launches_of(job);
		CHECK(cuMemcpyDtoH(results[i > 0], gpu_address(job->d), BYTES));
		EXPECT(!memcmp(results[0], results[i > 0], BYTES));
	}
	EXPECT(memcmp(results[0], (char *)values, BYTES) != 0);
	return launches;
}

TEST(gemm_is_cut_into_waves_with_the_same_bits, BACKGROUND)
{
	struct job job = open_beside_urgent();
	size_t available = free_memory();

	EXPECT_EQ(repeat(&job), 4);
	EXPECT_EQ(log_number("cut", "pieces"), 4);
	EXPECT(!strcmp(log_text("cut", "call"), "cublasSgemm_v2"));
	EXPECT_EQ(free_memory(), available);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

static int recorded_pieces(void)
{
	return atoi(output_of(
		"unset LD_PRELOAD; '%s/cushion' dump --all %d | grep -c 'sampled_product (libcublas.*, in cublasSgemm_v2 from cutting)'",
		test_build_folder(), getpid()));
}

TEST(each_piece_is_recorded_with_its_call, BACKGROUND)
{
	struct job job = open_beside_urgent();

	repeat(&job);

	int before = recorded_pieces();

	EXPECT_EQ(launches_of(&job), 4);
	EXPECT_EQ(recorded_pieces(), before + 4);
}

TEST(transposed_and_accumulating_products_are_cut, BACKGROUND)
{
	struct job job = open_beside_urgent();

	job.transa = CUBLAS_OP_T;
	job.beta = 1;
	EXPECT_EQ(repeat(&job), 4);
	job.call = gemm_ex_64;
	job.transb = CUBLAS_OP_T;
	job.alpha = job.beta = -0.3F;
	EXPECT_EQ(repeat(&job), 4);
}

TEST(batches_are_cut, BACKGROUND)
{
	struct job job = open_beside_urgent();

	job.m = job.n = 500;
	job.k = 680;
	job.batch = 3;
	job.call = batched;
	EXPECT_EQ(repeat(&job), 3);
	job.call = batched_ex;
	EXPECT_EQ(repeat(&job), 3);
	job.call = matmul;
	job.epilogue = CUBLASLT_EPILOGUE_BIAS;
	job.bias = upload(3);
	EXPECT_EQ(repeat(&job), 3);
}

TEST(matmul_is_cut_with_its_epilogue_and_in_either_order, BACKGROUND)
{
	struct job job = open_beside_urgent();

	job.call = matmul;
	job.transa = CUBLAS_OP_T;
	job.epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
	job.bias = upload(3);
	EXPECT_EQ(repeat(&job), 4);
	job.order = CUBLASLT_ORDER_ROW;
	job.c = upload(4);
	job.beta = 2;
	EXPECT_EQ(repeat(&job), 4);
}

TEST(other_bits_are_found_though_the_data_hides_them, BACKGROUND)
{
	struct job job = open_beside_urgent();

	diary_of("libcublasLt.so.13")->reverses_below = (int64_t)job.m * job.n;
	job.a = (float *)gpu_alloc(BYTES);
	job.alpha = 1e-30F;
	job.beta = 1e30F;
	EXPECT_EQ(repeat(&job), 1);
	EXPECT_EQ(log_count("cut", "bits_differ"), 1);
}

TEST(programs_kernel_is_kept_if_the_librarys_gives_other_bits, BACKGROUND)
{
	struct job job = open_beside_urgent();

	diary_of("libcublasLt.so.13")->reverses_below = (int64_t)job.m * job.n;
	job.call = matmul;
	job.algo = &(cublasLtMatmulAlgo_t){{1}};
	EXPECT_EQ(repeat(&job), 4);
}

TEST(product_of_several_kernels_stays_whole, BACKGROUND)
{
	struct job job = open_beside_urgent();

	diary_of("libcublasLt.so.13")->emulates = true;
	job.call = matmul;
	EXPECT_EQ(repeat(&job), 2);
	EXPECT_EQ(log_count("cut", "not_comparable"), 1);
}

static void expect_no_trial(struct job job)
{
	for (int i = 0; i < CALLS; i++)
		EXPECT_EQ(launches_of(&job), 1);
	EXPECT_EQ(log_count("cut", nullptr), 0);
}

#define EXPECT_NO_TRIAL_WITH(change)                                                               \
	do {                                                                                       \
		struct job changed = job;                                                          \
		changed.change;                                                                    \
		expect_no_trial(changed);                                                          \
	} while (0)

TEST(products_that_could_go_wrong_stay_whole, BACKGROUND)
{
	struct job job = open_beside_urgent();

	EXPECT_NO_TRIAL_WITH(k = 100);
	EXPECT_NO_TRIAL_WITH(alpha = 0);
	EXPECT_NO_TRIAL_WITH(a = job.d + 64);
	EXPECT_NO_TRIAL_WITH(b = job.b + 1);
	EXPECT_EQ(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE), 0);
	expect_no_trial(job);
	job.call = matmul;
	EXPECT_NO_TRIAL_WITH(c = job.d + 64);
	EXPECT_NO_TRIAL_WITH(epilogue = CUBLASLT_EPILOGUE_BGRADA);
	EXPECT_NO_TRIAL_WITH(amax = job.b);
}

TEST(nothing_is_cut_with_no_urgent_tenant, BACKGROUND)
{
	expect_no_trial(open_alone());
}

TEST(nothing_is_cut_at_normal_priority, .needs = NEEDS_SIMULATOR, .env = "CUSHION_SMS=8")
{
	expect_no_trial(open_beside_urgent());
}

TEST(verdict_covers_one_form_only, BACKGROUND)
{
	struct job job = open_beside_urgent();

	EXPECT_EQ(repeat(&job), 4);
	EXPECT_EQ(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_ALLOWED), 0);
	EXPECT_EQ(launches_of(&job), 1);
	EXPECT_EQ(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_NOT_ALLOWED), 0);
	EXPECT_EQ(launches_of(&job), 4);
	EXPECT_EQ(cublasSetWorkspace(handle, workspace, 256), 0);
	EXPECT_EQ(launches_of(&job), 1);
	EXPECT_EQ(cublasSetStream(handle, stream), 0);
	job.a += 4;
	EXPECT_EQ(launches_of(&job), 1);
}

TEST(bad_layout_still_gets_its_error, BACKGROUND)
{
	struct job job = open_beside_urgent();

	job.call = matmul;
	job.transb = CUBLAS_OP_T;
	EXPECT_EQ(repeat(&job), 4);
	job.extra_rows_of_b = 1;
	EXPECT_EQ(matmul(&job), CUBLAS_STATUS_INVALID_VALUE);
}

TEST(captured_product_stays_whole, BACKGROUND)
{
	struct job job = open_beside_urgent();
	CUgraph captured;
	size_t nodes;

	EXPECT_EQ(repeat(&job), 4);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	EXPECT_EQ(gemm(&job), 0);
	CHECK(cuStreamEndCapture(stream, &captured));
	CHECK(cuGraphGetNodes(captured, nullptr, &nodes));
	EXPECT_EQ(nodes, 1);
}

TEST(host_never_waits_for_a_trial, BACKGROUND)
{
	struct job job = open_beside_urgent();
	uint32_t *flag = gpu_alloc_host(2 * sizeof(*flag));

	CHECK(kernel_launch(
		call_wait_flag(gpu_address(flag), gpu_address(flag + 1), MILLISECONDS(30000)),
		stream));
	for (int i = 0; i < CALLS; i++)
		launches_of(&job);
	EXPECT_EQ(launches_of(&job), 1);
	*flag = 1;
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(flag[1], 1);
	EXPECT_EQ(launches_of(&job), 4);
}

TEST(trial_is_put_off_while_memory_is_short, BACKGROUND)
{
	struct job job = open_beside_urgent();

	sim_fail_next("cuMemAllocAsync", CUDA_ERROR_OUT_OF_MEMORY);
	expect_no_trial(job);
}

TEST(cutting_goes_on_after_a_device_reset, BACKGROUND)
{
	struct job job = open_beside_urgent();

	EXPECT_EQ(repeat(&job), 4);
	EXPECT_EQ(cublasDestroy(handle), 0);
	CHECK(cuDevicePrimaryCtxReset(0));
	job = open_alone();
	job.beta = 1;
	EXPECT_EQ(repeat(&job), 4);
}
