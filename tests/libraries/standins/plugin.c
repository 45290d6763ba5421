/* An extension module that is linked with one version of cuBLAS and of cuDNN. */
#include "tests/libraries/standins/plugin.h"

#include <cublas_v2.h>
#include <cudnn.h>
#include <dlfcn.h>

static int create(void **cublas, void **cudnn)
{
	return cublasCreate((cublasHandle_t *)cublas) || cudnnCreate((cudnnHandle_t *)cudnn);
}

static int add_twice(void *cublas, void *cudnn, const float *in, float *out)
{
	/* The stand-in's three terms are all the same here. */
	const float third = 1.0F / 3;
	const float one = 1;

	return cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &third, in, 1, in, 1, &one,
	                   out, 1) ||
	       cudnnConvolutionForward(cudnn, nullptr, nullptr, in, nullptr, in, nullptr, 0,
	                               nullptr, 0, nullptr, nullptr, out);
}

static int cublas_major(void)
{
	int version;

	return cublasGetVersion(nullptr, &version) ? 0 : version / 10000;
}

static bool sees(const char *name)
{
	return dlsym(RTLD_DEFAULT, name) != nullptr;
}

__attribute__((visibility("default")))
const struct plugin plugin = {create, add_twice, cublas_major, sees};
