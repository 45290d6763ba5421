#pragma once

#include "shim/base.h"

/* Gives each piece that is mapped in the range a handle of the driver's. */
CUresult segments_make_real(CUdeviceptr at, size_t size);
