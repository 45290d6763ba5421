/* Calls that work before cuInit: entry points by name and version, and the names of errors. */
#include "tests/sim/core.h"

/* A newer version wins; within one version, the per-thread form does, if it was asked for. */
static int rank(const struct entry_point *entry)
{
	return entry ? entry->version * 2 + entry->per_thread : -1;
}

static CUdriverProcAddressQueryResult look_up(const char *name, void **address, int version,
                                              cuuint64_t flags)
{
	const struct entry_point *best = nullptr;
	bool known = false;

	for (const struct entry_point *entry = entry_points; entry->name; entry++) {
		if (entry->version > settings.version || strcmp(entry->name, name) != 0)
			continue;
		known = true;
		if (entry->per_thread && flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
			continue;
		if (entry->version <= version && rank(entry) > rank(best))
			best = entry;
	}
	*address = best ? best->address : nullptr;
	if (best)
		return CU_GET_PROC_ADDRESS_SUCCESS;
	return known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
	             : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

EXPORT CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion,
                                    cuuint64_t flags, CUdriverProcAddressQueryResult *symbolStatus)
{
	REQUIRE(symbol && pfn && cudaVersion <= settings.version, INVALID_VALUE);
	REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, INVALID_VALUE);
	CUdriverProcAddressQueryResult status = look_up(symbol, pfn, cudaVersion, flags);
	SET_IF_WANTED(symbolStatus, status);
	return CUDA_SUCCESS;
}

EXPORT CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
	TRY(cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, nullptr));
	REQUIRE(*pfn, NOT_FOUND);
	return CUDA_SUCCESS;
}

EXPORT CUresult cuGetErrorName(CUresult error, const char **pStr)
{
	REQUIRE(pStr, INVALID_VALUE);
	switch (error) {
#include "gen/sim/errors.h"
	}
	*pStr = nullptr;
	return CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuGetErrorString(CUresult error, const char **pStr)
{
	return cuGetErrorName(error, pStr);
}
