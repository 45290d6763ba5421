/* Descriptors hold one attribute in each word. Every product is in single precision. */
#include "tests/libraries/standins/standin.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <string.h>

#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name
#define DESC(name) CUBLASLT_MATMUL_DESC_##name

/* The size of each attribute, as in cuBLASLt 13.1. */
static const char layout_sizes[] = "44888488";
static const char desc_sizes[] = "444444448088888448888848814";

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
	return (standin_diary.has_common_handle ? standin_give_common
	                                        : standin_create)(lightHandle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle)
{
	return standin_destroy(lightHandle);
}

static size_t size_of(const char *sizes, unsigned attribute)
{
	return attribute < strlen(sizes) ? sizes[attribute] - '0' : 0;
}

static cublasStatus_t get(const uint64_t *words, const char *sizes, unsigned attribute, void *value,
                          size_t size, size_t *needed)
{
	if (!size_of(sizes, attribute) || (size ? size != size_of(sizes, attribute) : !needed))
		return CUBLAS_STATUS_INVALID_VALUE;
	if (needed)
		*needed = size_of(sizes, attribute);
	if (size)
		memcpy(value, &words[attribute], size);
	return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(uint64_t *words, const char *sizes, unsigned attribute, const void *value,
                          size_t size)
{
	if (!size || size != size_of(sizes, attribute))
		return CUBLAS_STATUS_INVALID_VALUE;
	memcpy(&words[attribute], value, size);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmulDesc, size_t size,
                                               cublasComputeType_t computeType,
                                               cudaDataType_t scaleType)
{
	*matmulDesc = (cublasLtMatmulDescOpaque_t){{
		[DESC(COMPUTE_TYPE)] = computeType,
		[DESC(SCALE_TYPE)] = scaleType,
		[DESC(EPILOGUE)] = CUBLASLT_EPILOGUE_DEFAULT,
		[DESC(BIAS_DATA_TYPE)] = UINT32_MAX,
	}};
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, void *buf,
                                              size_t sizeInBytes, size_t *sizeWritten)
{
	return get(matmulDesc->data, desc_sizes, attr, buf, sizeInBytes, sizeWritten);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes)
{
	return set(matmulDesc->data, desc_sizes, attr, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t matLayout, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t cols,
                                                 int64_t ld)
{
	*matLayout = (cublasLtMatrixLayoutOpaque_t){{type, CUBLASLT_ORDER_COL, rows, cols, ld, 1}};
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr, void *buf,
                                                size_t sizeInBytes, size_t *sizeWritten)
{
	return get(matLayout->data, layout_sizes, attr, buf, sizeInBytes, sizeWritten);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes)
{
	return set(matLayout->data, layout_sizes, attr, buf, sizeInBytes);
}

/* An algorithm's first word is its cluster shape. */
cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    void *buf, size_t sizeInBytes,
                                                    size_t *sizeWritten)
{
	return get(algo->data, "2", attr - CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, buf, sizeInBytes,
	           sizeWritten);
}

static struct sampled_matrix matrix_of(const void *start, cublasLtMatrixLayout_t layout,
                                       bool transposed)
{
	bool flipped = transposed != (layout->data[LAYOUT(ORDER)] == CUBLASLT_ORDER_ROW);
	int64_t ld = (int64_t)layout->data[LAYOUT(LD)];

	return (struct sampled_matrix){(float *)start, flipped ? ld : 1, flipped ? 1 : ld,
	                               (int64_t)layout->data[LAYOUT(STRIDED_BATCH_OFFSET)]};
}

static int64_t extent_of(cublasLtMatrixLayout_t layout, bool columns)
{
	return (int64_t)layout->data[columns ? LAYOUT(COLS) : LAYOUT(ROWS)];
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream)
{
	const uint64_t *desc = computeDesc->data;
	struct sampled_product product = {
		.m = extent_of(Ddesc, false),
		.n = extent_of(Ddesc, true),
		.k = extent_of(Adesc, !desc[DESC(TRANSA)]),
		.batch = (int64_t)Ddesc->data[LAYOUT(BATCH_COUNT)],
		.a = matrix_of(A, Adesc, desc[DESC(TRANSA)]),
		.b = matrix_of(B, Bdesc, desc[DESC(TRANSB)]),
		.c = matrix_of(*(const float *)beta ? C : nullptr, Cdesc, false),
		.d = matrix_of(D, Ddesc, false),
		.bias = {(float *)desc[DESC(BIAS_POINTER)], 1, 0,
	                 (int64_t)desc[DESC(BIAS_BATCH_STRIDE)]},
		.alpha = *(const float *)alpha,
		.beta = *(const float *)beta,
		.rectified = desc[DESC(EPILOGUE)] & CUBLASLT_EPILOGUE_RELU,
	};

	if (extent_of(Adesc, desc[DESC(TRANSA)]) != product.m ||
	    extent_of(Bdesc, desc[DESC(TRANSB)]) != product.k ||
	    extent_of(Bdesc, !desc[DESC(TRANSB)]) != product.n || (C == D && Cdesc != Ddesc))
		return CUBLAS_STATUS_INVALID_VALUE;
	if (algo && standin_diary.refuses_algorithms)
		return CUBLAS_STATUS_NOT_SUPPORTED;
	product.reversed =
		!algo && product.m * product.n * product.batch < standin_diary.reverses_below;
	if (standin_diary.emulates)
		standin_add(lightHandle, stream, workspace, workspace, 1);
	standin_use_workspace(workspace, workspaceSizeInBytes, stream);
	return standin_multiply(lightHandle, stream, product);
}
