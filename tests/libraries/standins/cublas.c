/* As in the real one, a handle is also a cuBLASLt handle, and GEMM is a call of cuBLASLt. */
#include "tests/libraries/standins/standin.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublas_v2.h>
#pragma GCC visibility pop

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
	return standin_create(handle);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
	return standin_destroy(handle);
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
	*version = MAJOR * 10000;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
	cublasSetWorkspace(handle, nullptr, 0);
	return standin_set_stream(handle, streamId);
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *streamId)
{
	*streamId = standin_of(handle)->stream;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t workspaceSizeInBytes)
{
	standin_of(handle)->settings.workspace = workspace;
	standin_of(handle)->settings.workspace_size = workspaceSizeInBytes;
	return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(int *setting, int value)
{
	if (value < 0)
		return CUBLAS_STATUS_INVALID_VALUE;
	*setting = value;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
	return set(&standin_of(handle)->settings.math_mode, (int)mode);
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
	*mode = standin_of(handle)->settings.math_mode;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode)
{
	return set(&standin_of(handle)->settings.pointer_mode, (int)mode);
}

cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode)
{
	return set(&standin_of(handle)->settings.atomics_mode, (int)mode);
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int smCountTarget)
{
	return set(&standin_of(handle)->settings.sm_target, smCountTarget);
}

#if MAJOR >= 13
cublasStatus_t cublasSetEmulationStrategy(cublasHandle_t handle,
                                          cublasEmulationStrategy_t emulationStrategy)
{
	return set(&standin_of(handle)->settings.emulation, (int)emulationStrategy);
}
#endif

static cublasLtMatrixLayoutOpaque_t layout_of(bool transposed, int rows, int columns, int ld,
                                              long long stride, int batch)
{
	cublasLtMatrixLayoutOpaque_t layout;

	cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, transposed ? columns : rows,
	                         transposed ? rows : columns, ld);
	cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
	                                 sizeof(batch));
	cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
	                                 &stride, sizeof(stride));
	return layout;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const float *alpha, const float *A, int lda,
                                         long long strideA, const float *B, int ldb,
                                         long long strideB, const float *beta, float *C, int ldc,
                                         long long strideC, int batchCount)
{
	const struct standin *standin = standin_of(handle);
	cublasLtMatrixLayoutOpaque_t left = layout_of(transa, m, k, lda, strideA, batchCount);
	cublasLtMatrixLayoutOpaque_t right = layout_of(transb, k, n, ldb, strideB, batchCount);
	cublasLtMatrixLayoutOpaque_t result = layout_of(false, m, n, ldc, strideC, batchCount);
	cublasLtMatmulDescOpaque_t desc;

	cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F);
	cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSA, &transa, sizeof(transa));
	cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSB, &transb, sizeof(transb));
	return cublasLtMatmul((cublasLtHandle_t)handle, &desc, alpha, A, &left, B, &right, beta, C,
	                      &result, C, &result, nullptr, standin->settings.workspace,
	                      standin->settings.workspace_size, standin->stream);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta,
                           float *C, int ldc)
{
	if (!m)
		return CUBLAS_STATUS_SUCCESS;
	return cublasSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, A, lda, 0, B, ldb,
	                                 0, beta, C, ldc, 0, 1);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *A, cudaDataType Atype, int64_t lda,
                               const void *B, cudaDataType Btype, int64_t ldb, const void *beta,
                               void *C, cudaDataType Ctype, int64_t ldc,
                               cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
	return cublasSgemm(handle, transa, transb, (int)m, (int)n, (int)k, alpha, A, (int)lda, B,
	                   (int)ldb, beta, C, (int)ldc);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
	return cublasSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, A, lda, strideA, B,
	                                 ldb, strideB, beta, C, ldc, strideC, batchCount);
}
