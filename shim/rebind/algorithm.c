#include "shim/rebind/algorithm.h"

#include "shim/device.h"
#include "shim/hooks/lookup.h"
#include "shim/rebind/matmul.h"

static bool has_large_clusters(const struct call *call, const cublasLtMatmulAlgo_t *algo)
{
	typeof(cublasLtMatmulAlgoConfigGetAttribute) *get =
		lookup_real(call->library->object, "cublasLtMatmulAlgoConfigGetAttribute");
	uint16_t shape;

	return get &&
	       !get(algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof(shape), nullptr) &&
	       shape > CUBLASLT_CLUSTER_SHAPE_2x1x1 && shape != CUBLASLT_CLUSTER_SHAPE_1x2x1;
}

int algorithm_replace(const struct call *call)
{
	void **algo = call_word(call, WORD_ALGO);

	if (!*algo || !device_with_fewer_sms() || !has_large_clusters(call, *algo))
		return CUBLAS_STATUS_NOT_SUPPORTED;
	*algo = nullptr;
	return call_run(call);
}
