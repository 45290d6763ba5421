/* The one product in cuSPARSE that needs no descriptors is deprecated. */
#define DISABLE_CUSPARSE_DEPRECATED

#include "tests/libraries/operations.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>

static const float one = 1;

HANDLE_FUNCTIONS(cublas, cublasCreate, cublasSetStream, cublasDestroy)
HANDLE_FUNCTIONS(cusparse, cusparseCreate, cusparseSetStream, cusparseDestroy)
HANDLE_FUNCTIONS(cusolver, cusolverDnCreate, cusolverDnSetStream, cusolverDnDestroy)

static int run_sgemm(void *handle, const struct operands *operands)
{
	return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, operands->in,
	                   SIDE, operands->weights, SIDE, &one, operands->out, SIDE);
}

const struct operation sgemm = OPERATION("cublasSgemm_v2", cublas, run_sgemm);

/* cuBLASLt takes its stream with each call. */
static CUstream lt_stream;
const void *lt_algorithm;

static int set_lt_stream(void *, CUstream stream)
{
	lt_stream = stream;
	return 0;
}

HANDLE_FUNCTIONS(lt, cublasLtCreate, set_lt_stream, cublasLtDestroy)

static int run_lt(void *handle, const struct operands *operands)
{
	cublasLtMatmulDescOpaque_t product;
	cublasLtMatrixLayoutOpaque_t square;

	EXPECT_EQ(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F), 0);
	EXPECT_EQ(cublasLtMatrixLayoutInit(&square, CUDA_R_32F, SIDE, SIDE, SIDE), 0);
	return cublasLtMatmul(handle, &product, &one, operands->in, &square, operands->weights,
	                      &square, &one, operands->out, &square, operands->out, &square,
	                      lt_algorithm, operands->scratch, operands->scratch_size, lt_stream);
}

const struct operation lt_matmul = OPERATION("cublasLtMatmul", lt, run_lt);
const struct operation lt_with_cublas_handle = {"cublasLtMatmul", cublas_create, lt_set_stream,
                                                run_lt, cublas_destroy};

/* The sparse vector is one 1, at the index that starts the scratch memory. */
static int run_sparse(void *handle, const struct operands *operands)
{
	return cusparseSgemvi(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, OPERAND_FLOATS, 1, &one,
	                      operands->in, OPERAND_FLOATS, 1, operands->weights,
	                      (void *)operands->scratch, &one, operands->out,
	                      CUSPARSE_INDEX_BASE_ZERO, operands->scratch + 1024);
}

const struct operation sparse = OPERATION("cusparseSgemvi", cusparse, run_sparse);

static int run_solve(void *handle, const struct operands *operands)
{
	return cusolverDnSpotrs(handle, CUBLAS_FILL_MODE_LOWER, SIDE, SIDE, operands->weights, SIDE,
	                        operands->out, SIDE, (void *)operands->scratch);
}

const struct operation solve = OPERATION("cusolverDnSpotrs", cusolver, run_solve);

static int create_generator(curandGenerator_t *generator)
{
	return curandCreateGenerator(generator, CURAND_RNG_PSEUDO_DEFAULT);
}

HANDLE_FUNCTIONS(curand, create_generator, curandSetStream, curandDestroyGenerator)

static int run_generate(void *handle, const struct operands *operands)
{
	return curandGenerateNormal(handle, operands->out, OPERAND_FLOATS, 2.0F, 0.5F);
}

const struct operation generate = OPERATION("curandGenerateNormal", curand, run_generate);

static cufftHandle plan_of(void *handle)
{
	return (cufftHandle)(intptr_t)handle;
}

static int plan_create(void **handle)
{
	cufftHandle plan = 0;
	cufftResult status = cufftPlan1d(&plan, OPERAND_FLOATS / 2, CUFFT_C2C, 1);

	*handle = (void *)(intptr_t)plan;
	return status;
}

static int plan_set_stream(void *handle, CUstream stream)
{
	return cufftSetStream(plan_of(handle), stream);
}

static int plan_destroy(void *handle)
{
	return cufftDestroy(plan_of(handle));
}

static int run_fft(void *handle, const struct operands *operands)
{
	return cufftExecC2C(plan_of(handle), (void *)operands->in, (void *)operands->out,
	                    CUFFT_FORWARD);
}

const struct operation fft = OPERATION("cufftExecC2C", plan, run_fft);
