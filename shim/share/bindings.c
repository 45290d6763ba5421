/* Other GPUs write to memory that is bound to a multicast group or an endpoint, so it is private.
 */
#include "shim/share/layer.h"
#include "shim/share/pieces.h"
#include "shim/share/segments.h"
#include "shim/share/unshare.h"

static CUresult make_private(CUdeviceptr address, size_t size)
{
	return segments_make_real(address, size) ?: unshare_pin(address, size);
}

static CUresult layer_cuMulticastBindMem(CUmemGenericAllocationHandle group, size_t group_offset,
                                         CUmemGenericAllocationHandle handle, size_t offset,
                                         size_t size, unsigned long long flags)
{
	return piece_make_real(&handle)
	               ?: driver_real.cuMulticastBindMem(group, group_offset, handle, offset, size,
	                                                 flags);
}

static CUresult layer_cuMulticastBindMem_v2(CUmemGenericAllocationHandle group, CUdevice gpu,
                                            size_t group_offset,
                                            CUmemGenericAllocationHandle handle, size_t offset,
                                            size_t size, unsigned long long flags)
{
	return piece_make_real(&handle)
	               ?: driver_real.cuMulticastBindMem_v2(group, gpu, group_offset, handle,
	                                                    offset, size, flags);
}

static CUresult layer_cuLogicalEndpointBindMem(CUlogicalEndpointId endpoint, CUdevice gpu,
                                               cuuint64_t endpoint_offset,
                                               CUmemGenericAllocationHandle handle,
                                               cuuint64_t offset, cuuint64_t size,
                                               unsigned long long flags)
{
	return piece_make_real(&handle)
	               ?: driver_real.cuLogicalEndpointBindMem(endpoint, gpu, endpoint_offset,
	                                                       handle, offset, size, flags);
}

static CUresult layer_cuMulticastBindAddr(CUmemGenericAllocationHandle group, size_t group_offset,
                                          CUdeviceptr address, size_t size,
                                          unsigned long long flags)
{
	return make_private(address, size)
	               ?: driver_real.cuMulticastBindAddr(group, group_offset, address, size,
	                                                  flags);
}

static CUresult layer_cuMulticastBindAddr_v2(CUmemGenericAllocationHandle group, CUdevice gpu,
                                             size_t group_offset, CUdeviceptr address, size_t size,
                                             unsigned long long flags)
{
	return make_private(address, size)
	               ?: driver_real.cuMulticastBindAddr_v2(group, gpu, group_offset, address,
	                                                     size, flags);
}

static CUresult layer_cuLogicalEndpointBindAddr(CUlogicalEndpointId endpoint, CUdevice gpu,
                                                cuuint64_t endpoint_offset, void *address,
                                                cuuint64_t size, unsigned long long flags)
{
	return make_private((CUdeviceptr)address, size)
	               ?: driver_real.cuLogicalEndpointBindAddr(endpoint, gpu, endpoint_offset,
	                                                        address, size, flags);
}

void bindings_layer(void)
{
	LAYER(cuMulticastBindMem);
	LAYER(cuMulticastBindMem_v2);
	LAYER(cuLogicalEndpointBindMem);
	LAYER(cuMulticastBindAddr);
	LAYER(cuMulticastBindAddr_v2);
	LAYER(cuLogicalEndpointBindAddr);
}
