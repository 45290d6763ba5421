/* Occupancy answers that depend on the number of SMs. */
#include "shim/device.h"
#include "shim/hooks/hooks.h"

typedef CUresult cluster_query(int *answer, CUfunction kernel, const CUlaunchConfig *config);

/* The driver answers for the stream's context. What does not fit at all will run wider. */
static CUresult ask_in_partition(cluster_query *query, int *answer, CUfunction kernel,
                                 const CUlaunchConfig *config)
{
	if (!config || !answer)
		return query(answer, kernel, config);

	CUlaunchConfig own = *config;
	struct context *context = context_of_stream(own.hStream) ? context_current() : nullptr;
	struct green *green = context ? context->green : nullptr;

	if (green) {
		own.hStream = nullptr;
		if (!green_enter(green) && !green_leave(green, query(answer, kernel, &own)) &&
		    *answer)
			return CUDA_SUCCESS;
	}
	return query(answer, kernel, config);
}

CUresult hook_cuOccupancyMaxActiveClusters(int *count, CUfunction kernel,
                                           const CUlaunchConfig *config)
{
	return ask_in_partition(driver.cuOccupancyMaxActiveClusters, count, kernel, config);
}

CUresult hook_cuOccupancyMaxPotentialClusterSize(int *size, CUfunction kernel,
                                                 const CUlaunchConfig *config)
{
	return ask_in_partition(driver.cuOccupancyMaxPotentialClusterSize, size, kernel, config);
}

CUresult hook_cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction kernel,
                                                        CUoccupancyB2DSize shared_for,
                                                        size_t shared, int limit, unsigned flags)
{
	CUresult result = driver.cuOccupancyMaxPotentialBlockSizeWithFlags(
		grid, block, kernel, shared_for, shared, limit, flags);
	struct context *context = context_current();

	if (!result && context && context->device->shown_sms)
		*grid = *grid / (int)context->device->total_sms * (int)context->device->shown_sms;
	return result;
}

CUresult hook_cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction kernel,
                                               CUoccupancyB2DSize shared_for, size_t shared,
                                               int limit)
{
	return hook_cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, kernel, shared_for,
	                                                      shared, limit, CU_OCCUPANCY_DEFAULT);
}
