/* The tables hold no pointers, so that loading the library does not touch them. */
#include "shim/rebind/functions.h"

#include "shim/rebind/rebind.h"

#include <stdlib.h>
#include <string.h>

#define DESCRIBE(name, family, role, words, handle, stream, operands, workspace, traits)           \
	{operands, FAMILY_##family, ROLE_##role, words, handle, stream, workspace, traits},
#define NAME(name, ...) #name,

const struct function functions[FUNCTION_COUNT] = {EACH_FUNCTION(DESCRIBE)};
const char function_names[FUNCTION_COUNT][FUNCTION_NAME_SIZE] = {EACH_FUNCTION(NAME)};

#define LIFE_CYCLE(prefix, suffix)                                                                 \
	.create = FUNCTION_##prefix##Create##suffix, .destroy = FUNCTION_##prefix##Destroy##suffix
#define WITH_STREAM(prefix, suffix)                                                                \
	LIFE_CYCLE(prefix, suffix), .set_stream = FUNCTION_##prefix##SetStream##suffix

/* Each failure is the library's EXECUTION_FAILED, or cuRAND's LAUNCH_FAILURE. */
const struct family families[FAMILY_COUNT] = {
	[FAMILY_CUBLAS] = {"cuBLAS", "handle", .failure = 13, WITH_STREAM(cublas, _v2)},
	[FAMILY_CUBLASLT] = {"cuBLASLt", "handle", .repeats = true, .failure = 13,
                             LIFE_CYCLE(cublasLt, )},
	[FAMILY_CUDNN] = {"cuDNN", "handle", .failure = 5000, WITH_STREAM(cudnn, )},
	[FAMILY_CUSPARSE] = {"cuSPARSE", "handle", .failure = 6, WITH_STREAM(cusparse, )},
	[FAMILY_CUSOLVER_DN] = {"cuSOLVER", "handle", .failure = 6, WITH_STREAM(cusolverDn, )},
	[FAMILY_CUSOLVER_SP] = {"cuSOLVER", "handle", .failure = 6, WITH_STREAM(cusolverSp, )},
	[FAMILY_CURAND] = {"cuRAND", "generator", .pinned = true, .failure = 201,
                           .set_stream = FUNCTION_curandSetStream},
	[FAMILY_CUFFT] = {"cuFFT", "plan", .pinned = true, .failure = 6,
                          .set_stream = FUNCTION_cufftSetStream},
};

static int compare_names(const void *wanted, const void *name)
{
	return strcmp(wanted, name);
}

bool function_find(const char *name, enum function_id *id)
{
	const char (*found)[FUNCTION_NAME_SIZE] =
		bsearch(name, function_names, FUNCTION_COUNT, FUNCTION_NAME_SIZE, compare_names);

	if (found)
		*id = (enum function_id)(found - function_names);
	return found;
}
