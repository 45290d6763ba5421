#include "shim/launch/wide.h"

#include "shim/device.h"
#include "shim/gate/gate.h"
#include "shim/lanes/backing.h"
#include "shim/launch/report.h"

#include <stdio.h>

struct demands {
	bool runs_at_once;
	unsigned cluster_blocks;
};

static unsigned built_in_cluster(const struct kernel *kernel)
{
	int width = kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);

	return width ? width * kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT) *
	                       kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)
	             : 0;
}

static struct demands read_demands(const struct launch *launch, const struct kernel *kernel)
{
	struct demands demands = {
		.runs_at_once = launch->call == LAUNCH_COOPERATIVE || kernel->is_collective,
		.cluster_blocks = built_in_cluster(kernel),
	};

	for (unsigned i = 0; launch->config.attrs && i < launch->config.numAttrs; i++) {
		const CUlaunchAttributeValue *value = &launch->config.attrs[i].value;

		if (launch->config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
			demands.runs_at_once |= value->cooperative;
		else if (launch->config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
			demands.cluster_blocks =
				value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
	}
	return demands;
}

unsigned wide_cluster_blocks(const struct launch *launch, const struct kernel *kernel)
{
	return read_demands(launch, kernel).cluster_blocks;
}

static uint64_t count_blocks(const CUlaunchConfig *config)
{
	return (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
}

/* A launch that the driver cannot size is left for it to refuse. */
static bool all_blocks_fit(const struct launch *launch, unsigned sms)
{
	const CUlaunchConfig *config = &launch->config;
	int count;

	return count_blocks(config) <= sms ||
	       driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
		       &count, launch->kernel,
		       (int)(config->blockDimX * config->blockDimY * config->blockDimZ),
		       config->sharedMemBytes) ||
	       (uint64_t)count * sms >= count_blocks(config);
}

bool wide_fits(const struct launch *launch, CUstream stream, unsigned sms)
{
	struct kernel *kernel = kernel_of(launch->kernel);
	struct demands demands = kernel ? read_demands(launch, kernel) : (struct demands){};
	CUlaunchConfig config = launch->config;
	int count;

	config.hStream = stream;
	if (demands.cluster_blocks > 1)
		return driver.cuOccupancyMaxActiveClusters(&count, launch->kernel, &config) ||
		       (uint64_t)count * demands.cluster_blocks >=
		               (demands.runs_at_once ? count_blocks(&config) : 1);
	return !demands.runs_at_once || all_blocks_fit(launch, sms);
}

bool wide_runs_in_waves(const struct launch *launch, unsigned sms)
{
	struct kernel *kernel = kernel_of(launch->kernel);

	if (!kernel)
		return false;

	struct demands demands = read_demands(launch, kernel);

	return !demands.runs_at_once && demands.cluster_blocks <= 1 && !all_blocks_fit(launch, sms);
}

SLOW_PATH bool wide_check(const struct launch *launch, const struct lane_op *op)
{
	struct green *green = lane_partition(op);

	if (!green)
		return false;

	struct driver_scope scope = driver_enter(op->lane->owner->real);
	bool fits = wide_fits(launch, op->stream, green->sms);

	driver_leave(scope);
	return !fits;
}

void wide_report(CUfunction function, unsigned sms, unsigned granted)
{
	struct kernel *kernel = kernel_of(function);
	char where[32] = "the whole GPU";

	if (!kernel || !log_first("wide_launch", (uintptr_t)function))
		return;
	if (granted)
		snprintf(where, sizeof(where), "%u SMs", granted);
	report_launch("wide_launch", (uintptr_t)function, kernel,
	              LOG_FIELDS(LOG_NUMBER("sms", sms)),
	              "in a shape that cannot fit %u SMs; ran it on %s", sms, where);
}

/* Returns the SMs of the stream that it chose, or 0 for the whole GPU, in *granted. */
static CUresult step_wider(const struct launch *launch, struct lane_op *op, unsigned *granted)
{
	struct lane *lane = op->lane;
	struct green *share = lane->owner->device->primary.green;
	struct driver_scope scope = driver_enter(lane->owner->real);
	struct backing *wider;
	bool fits_share = share && share->sms > lane_partition(op)->sms &&
	                  !backing_get(lane, share, &wider) &&
	                  wide_fits(launch, wider->stream, share->sms);
	CUresult result = fits_share ? CUDA_SUCCESS : backing_get(lane, nullptr, &wider);

	driver_leave(scope);
	*granted = fits_share ? share->sms : 0;
	return result ?: lane_step_aside(op, wider->stream);
}

SLOW_PATH CUresult wide_launch(const struct launch *launch)
{
	struct lane_op op;
	CUresult result = lane_begin_alone(&op, launch->config.hStream);

	if (result)
		return result;

	struct green *green = lane_partition(&op);
	unsigned sms = green ? green->sms : 0;
	unsigned granted = 0;

	gate_admit(&op, nullptr);
	if (green)
		result = step_wider(launch, &op, &granted);
	result = lane_end(&op, result ?: launch_send_on(launch, &op));
	if (!result && green)
		wide_report(launch->kernel, sms, granted);
	return result;
}
