/* Kernel launches, their limits, and occupancy. A launch runs in the context of its stream. */
#include "tests/sim/module.h"
#include "tests/sim/stream.h"

/* Each block takes this much shared memory for the system. */
#define BLOCK_SHARED_RESERVED 1024

static unsigned block_threads(const CUDA_KERNEL_NODE_PARAMS *params)
{
	return params->blockDimX * params->blockDimY * params->blockDimZ;
}

unsigned launch_blocks(const struct task *task)
{
	const CUDA_KERNEL_NODE_PARAMS *params = &task->kernel.params;

	return params->gridDimX * params->gridDimY * params->gridDimZ;
}

static unsigned blocks_per_sm(unsigned threads, size_t shared)
{
	unsigned by_threads = SM_THREADS / ((threads + 31) / 32 * 32);
	unsigned by_shared = SM_SHARED / (shared + BLOCK_SHARED_RESERVED);
	unsigned blocks = by_threads < by_shared ? by_threads : by_shared;

	return blocks < SM_BLOCKS ? blocks : SM_BLOCKS;
}

unsigned launch_capacity(const struct task *task)
{
	const CUDA_KERNEL_NODE_PARAMS *params = &task->kernel.params;

	return sms_count(&task->context->sms) *
	       blocks_per_sm(block_threads(params), params->sharedMemBytes);
}

static CUresult read_extra(void **extra, const struct entry *entry, unsigned char *arguments)
{
	const void *buffer = nullptr;
	const size_t *size = nullptr;

	for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
		if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
			buffer = extra[1];
		else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
			size = extra[1];
		else
			return CUDA_ERROR_INVALID_VALUE;
	}
	REQUIRE(buffer && size && *size >= entry->size, INVALID_VALUE);
	memcpy(arguments, buffer, entry->size);
	return CUDA_SUCCESS;
}

/* Copies the arguments, and points the task's own kernelParams at the copy. */
static CUresult take_arguments(struct task *task)
{
	const struct entry *entry = task->kernel.function->entry;
	CUDA_KERNEL_NODE_PARAMS *params = &task->kernel.params;
	unsigned char *arguments = keep(entry->size);
	void **pointers = keep(entry->param_count * sizeof(*pointers));

	REQUIRE(!params->kernelParams || !params->extra, INVALID_VALUE);
	REQUIRE(params->kernelParams || params->extra || !entry->size, INVALID_VALUE);
	if (params->extra && entry->size)
		TRY(read_extra(params->extra, entry, arguments));
	for (unsigned i = 0; i < entry->param_count; i++) {
		pointers[i] = arguments + entry->params[i].offset;
		if (params->kernelParams)
			memcpy(pointers[i], params->kernelParams[i], entry->params[i].size);
	}
	params->kernelParams = pointers;
	params->extra = nullptr;
	return CUDA_SUCCESS;
}

static unsigned required_cluster(CUfunction function)
{
	return function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) *
	       function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT) *
	       function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
}

/* A task without arguments. */
static CUresult shape_task(CUfunction function, const CUDA_KERNEL_NODE_PARAMS *params,
                           CUcontext context, struct task *task)
{
	TRY(function_resolve(&function, context));
	*task = (struct task){
		.type = CU_GRAPH_NODE_TYPE_KERNEL,
		.name = function->entry->name,
		.context = context,
		.kernel = {.params = *params,
	                   .function = function,
	                   .cluster = required_cluster(function)},
	};
	task->kernel.params.func = function;
	task->kernel.params.kern = function->kernel;
	task->kernel.params.ctx = context;
	REQUIRE(block_threads(params) && block_threads(params) <= BLOCK_THREADS_MAX, INVALID_VALUE);
	REQUIRE(params->sharedMemBytes <=
	                (unsigned)function_attribute(
				function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
	        INVALID_VALUE);
	return CUDA_SUCCESS;
}

CUresult launch_task(CUfunction function, const CUDA_KERNEL_NODE_PARAMS *params, CUcontext context,
                     struct task *task)
{
	TRY(shape_task(function, params, context, task));
	REQUIRE(launch_blocks(task), INVALID_VALUE);
	twin_attach(task);
	return take_arguments(task);
}

void launch_set_attribute(struct task *task, CUlaunchAttributeID id,
                          const CUlaunchAttributeValue *value)
{
	if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
		task->kernel.cooperative = value->cooperative;
	if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		task->kernel.priority = value->priority;
	if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
		task->kernel.cluster =
			value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
}

static unsigned largest_cluster(const struct task *task)
{
	unsigned largest = task->context->largest_cluster;
	bool any_size = function_attribute(task->kernel.function,
	                                   CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);

	return any_size || largest < CLUSTER_PORTABLE ? largest : CLUSTER_PORTABLE;
}

CUresult launch_check_fit(const struct task *task)
{
	unsigned cluster = task->kernel.cluster;

	REQUIRE(!cluster ||
	                (cluster <= largest_cluster(task) && launch_blocks(task) % cluster == 0),
	        INVALID_CLUSTER_SIZE);
	REQUIRE(!task->kernel.cooperative || launch_blocks(task) <= launch_capacity(task),
	        COOPERATIVE_LAUNCH_TOO_LARGE);
	return CUDA_SUCCESS;
}

static CUDA_KERNEL_NODE_PARAMS params_of(const CUlaunchConfig *config, void **params, void **extra)
{
	return (CUDA_KERNEL_NODE_PARAMS){.gridDimX = config->gridDimX,
	                                 .gridDimY = config->gridDimY,
	                                 .gridDimZ = config->gridDimZ,
	                                 .blockDimX = config->blockDimX,
	                                 .blockDimY = config->blockDimY,
	                                 .blockDimZ = config->blockDimZ,
	                                 .sharedMemBytes = config->sharedMemBytes,
	                                 .kernelParams = params,
	                                 .extra = extra};
}

static void apply_attributes(struct task *task, const CUlaunchConfig *config)
{
	for (unsigned i = 0; i < config->numAttrs; i++)
		launch_set_attribute(task, config->attrs[i].id, &config->attrs[i].value);
}

CUresult impl_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                               void **extra)
{
	struct task task;

	REQUIRE(config, INVALID_VALUE);
	const CUDA_KERNEL_NODE_PARAMS node = params_of(config, params, extra);
	CUstream stream = config->hStream;
	TRY(stream_open(&stream));
	TRY(launch_task(function, &node, stream->context, &task));
	apply_attributes(&task, config);
	if (!stream->end.capture)
		TRY(launch_check_fit(&task));
	return stream_submit(stream, task);
}

CUresult impl_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                             CUstream stream, void **params, void **extra)
{
	const CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
	                               block_z, shared, stream, nullptr, 0};

	return impl_cuLaunchKernelEx(&config, function, params, extra);
}

CUresult impl_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared, CUstream stream,
                                        void **params)
{
	CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
	                                 .value.cooperative = 1};
	const CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x,      block_y,
	                               block_z, shared, stream, &cooperative, 1};

	return impl_cuLaunchKernelEx(&config, function, params, nullptr);
}

CUresult impl_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                          int threads, size_t shared)
{
	TRY(function_resolve(&function, nullptr));
	REQUIRE(blocks && threads > 0, INVALID_VALUE);
	*blocks = threads > BLOCK_THREADS_MAX ? 0 : (int)blocks_per_sm(threads, shared);
	return CUDA_SUCCESS;
}

CUresult impl_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                                   int threads, size_t shared,
                                                                   [[maybe_unused]] unsigned flags)
{
	return impl_cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

CUresult impl_cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, CUfunction function,
                                               CUoccupancyB2DSize shared_for, size_t shared,
                                               int limit)
{
	TRY(function_resolve(&function, nullptr));
	*threads = limit > 0 && limit < BLOCK_THREADS_MAX ? limit : BLOCK_THREADS_MAX;
	*blocks = (int)(sms_count(&thread.current->sms) *
	                blocks_per_sm(*threads, shared_for ? shared_for(*threads) : shared));
	return CUDA_SUCCESS;
}

CUresult impl_cuOccupancyMaxPotentialBlockSizeWithFlags(int *blocks, int *threads,
                                                        CUfunction function,
                                                        CUoccupancyB2DSize shared_for,
                                                        size_t shared, int limit,
                                                        [[maybe_unused]] unsigned flags)
{
	return impl_cuOccupancyMaxPotentialBlockSize(blocks, threads, function, shared_for, shared,
	                                             limit);
}

/* Questions about clusters are answered for the SMs of the configuration's stream. */
static CUresult cluster_task(CUfunction function, const CUlaunchConfig *config, struct task *task)
{
	REQUIRE(config, INVALID_VALUE);
	const CUDA_KERNEL_NODE_PARAMS node = params_of(config, nullptr, nullptr);
	CUstream stream = config->hStream;
	TRY(stream_resolve(&stream));
	TRY(shape_task(function, &node, stream->context, task));
	apply_attributes(task, config);
	return CUDA_SUCCESS;
}

CUresult impl_cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                           const CUlaunchConfig *config)
{
	struct task task;

	TRY(cluster_task(function, config, &task));
	unsigned size = task.kernel.cluster;
	REQUIRE(size, INVALID_CLUSTER_SIZE);
	unsigned blocks = launch_capacity(&task) / sms_count(&task.context->sms) *
	                  sms_for_clusters(&task.context->sms, size);
	*clusters = size > largest_cluster(&task) ? 0 : (int)(blocks / size);
	return CUDA_SUCCESS;
}

CUresult impl_cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
                                                 const CUlaunchConfig *config)
{
	struct task task;

	TRY(cluster_task(function, config, &task));
	*size = (int)largest_cluster(&task);
	return CUDA_SUCCESS;
}
