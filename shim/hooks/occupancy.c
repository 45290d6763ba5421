/* Occupancy answers that depend on the number of SMs. */
#include "shim/device.h"
#include "shim/hooks/hooks.h"
#include "shim/launch/wide.h"

#include <string.h>
#include <sys/param.h>

/* Any two SMs that are granted together can host a cluster. */
constexpr unsigned PAIR = 2;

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

/* cuBLAS and cuDNN ask about empty kernels with these names once, to learn the GPU's layout. */
static bool is_survey(const struct kernel *kernel)
{
	return strstr(kernel->symbol, "nopClusterDiscoveryTool") ||
	       strstr(kernel->symbol, "nopHardwareDetection") ||
	       strstr(kernel->symbol, "nopCudnnHardwareDetection");
}

/*
 * The libraries keep the answers, so those describe the GPU that is shown, whatever the partition.
 *
 * From a lowered SM count, cuBLAS works out a layout of its own. If it is told of more clusters
 * than that layout has, it launches them with no tiles assigned, and leaves part of the product
 * unwritten. Only for pairs and single blocks does every layout give the same number.
 */
static CUresult answer_survey(int *count, const struct kernel *kernel, const CUlaunchConfig *config)
{
	CUresult result = driver.cuOccupancyMaxActiveClusters(count, kernel->handle, config);
	struct device *device = result ? nullptr : device_with_fewer_sms();

	if (device) {
		struct launch launch = {.config = *config};
		unsigned blocks = wide_cluster_blocks(&launch, kernel) ?: 1;

		*count = blocks > PAIR ? 0 : MIN(*count, (int)(device->shown_sms / blocks));
	}
	return result;
}

CUresult hook_cuOccupancyMaxActiveClusters(int *count, CUfunction function,
                                           const CUlaunchConfig *config)
{
	struct kernel *kernel = kernel_of(function);

	if (kernel && is_survey(kernel))
		return answer_survey(count, kernel, config);
	return ask_in_partition(driver.cuOccupancyMaxActiveClusters, count, function, config);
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
