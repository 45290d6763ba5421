#include "shim/graphs/binding.h"

#include "shim/device.h"
#include "shim/launch/wide.h"

struct green *binding_partition(CUcontext handle)
{
	struct context *context = context_of(handle);

	return context_is_merged(context) ? &context->token : green_of(handle);
}

CUcontext binding_context_of(CUgraphNode node)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params;

	return lanes_epoch && !driver.cuGraphKernelNodeGetParams_v2(node, &params) ? params.ctx
	                                                                           : nullptr;
}

CUcontext *binding_field(CUgraphNodeParams *params)
{
	switch (params ? params->type : CU_GRAPH_NODE_TYPE_EMPTY) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return params->kernel.func ? nullptr : &params->kernel.ctx;
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return &params->memcpy.copyCtx;
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return &params->memset.ctx;
	case CU_GRAPH_NODE_TYPE_CONDITIONAL:
		return &params->conditional.ctx;
	default:
		return nullptr;
	}
}

CUresult binding_begin(struct binding *binding, CUcontext *field, CUcontext stays_in)
{
	CUcontext named = field ? *field : nullptr;
	struct green *green = lanes_epoch ? green_of(named) : nullptr;
	struct context *context = green ? &green->device->primary : context_or_current(named);

	*binding = (struct binding){};
	if (!context || !context->translated)
		return CUDA_SUCCESS;
	green = stays_in ? binding_partition(stays_in) : context->green;
	if (green && green->device != context->device)
		green = context->green;

	CUresult result = green ? green_enter(green) : CUDA_SUCCESS;

	if (result)
		return result;
	*binding = (struct binding){green, field, named};
	if (field)
		*field = green ? green->context : context->real;
	return CUDA_SUCCESS;
}

CUresult binding_end(struct binding *binding, CUresult result)
{
	if (binding->field)
		*binding->field = binding->given;
	return binding->green ? green_leave(binding->green, result) : result;
}

static bool node_fits(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params, unsigned sms)
{
	CUlaunchAttribute attributes[] = {{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
	                                  {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}};

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		driver.cuGraphKernelNodeGetAttribute(node, attributes[i].id, &attributes[i].value);

	struct launch launch = {
		.config = {params->gridDimX, params->gridDimY, params->gridDimZ, params->blockDimX,
	                   params->blockDimY, params->blockDimZ, params->sharedMemBytes, nullptr,
	                   attributes, attributes[1].value.clusterDim.x ? 2 : 1},
		.kernel = params->func,
	};

	return wide_fits(&launch, nullptr, sms);
}

bool binding_fits(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params, struct green *green)
{
	if (!green || green_enter(green))
		return true;

	bool fits = node_fits(node, params, green->sms);

	green_leave(green, CUDA_SUCCESS);
	return fits;
}

/* Given `func`, the driver binds the node to the current context. */
CUresult binding_move(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
                      struct device *device, struct green *green)
{
	if (green)
		return green_enter(green)
		               ?: green_leave(green,
		                              driver.cuGraphKernelNodeSetParams_v2(node, params));

	struct driver_scope scope = driver_enter(device->primary.real);
	CUresult result = driver.cuGraphKernelNodeSetParams_v2(node, params);

	driver_leave(scope);
	return result;
}

CUresult binding_widen(CUgraphNode node)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params;
	struct green *green = binding_partition(binding_context_of(node));

	if (!green || driver.cuGraphKernelNodeGetParams_v2(node, &params) ||
	    binding_fits(node, &params, green))
		return CUDA_SUCCESS;
	wide_report(params.func, green->sms, 0);
	return binding_move(node, &params, green->device, nullptr);
}
