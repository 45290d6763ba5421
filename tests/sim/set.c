/* Sets. A synchronous one blocks the host only for pinned memory, or under SYNC_MEMOPS. */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

static void perform(struct job *job)
{
	const CUDA_MEMSET_NODE_PARAMS *set = &job->task.set;
	size_t width = set->width * set->elementSize;

	job_touch(job, (struct access){set->dst, width, set->height, set->pitch, true});
	for (size_t y = 0; job->running && y < set->height; y++) {
		char *row = (char *)(set->dst + y * set->pitch);

		if (set->elementSize == 1)
			memset(row, (int)set->value, width);
		for (size_t x = 0; set->elementSize > 1 && x < width; x += set->elementSize)
			memcpy(row + x, &set->value, set->elementSize);
	}
}

CUresult set_task(const CUDA_MEMSET_NODE_PARAMS *set, struct task *task)
{
	unsigned element = set->elementSize;

	REQUIRE(element == 1 || element == 2 || element == 4, INVALID_VALUE);
	REQUIRE(set->height && set->dst % element == 0, INVALID_VALUE);
	REQUIRE(memory_find(set->dst, (set->height - 1) * set->pitch + set->width * element),
	        INVALID_VALUE);
	*task = (struct task){.type = CU_GRAPH_NODE_TYPE_MEMSET,
	                      .name = "a set",
	                      .perform = perform,
	                      .set = *set};
	return CUDA_SUCCESS;
}

static CUresult set_async(CUDA_MEMSET_NODE_PARAMS set, CUstream stream)
{
	struct task task;

	TRY(stream_open(&stream));
	if (!set.width || !set.height)
		return CUDA_SUCCESS;
	TRY(set_task(&set, &task));
	return stream_submit(stream, task);
}

static CUresult set_sync(CUDA_MEMSET_NODE_PARAMS set)
{
	TRY(set_async(set, nullptr));
	return set.width && memory_blocks_host(memory_find(set.dst, 1))
	               ? impl_cuStreamSynchronize(nullptr)
	               : CUDA_SUCCESS;
}

#define ROWS(pitch, height)                                                                        \
	((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof(value), width, height})

CUresult impl_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t width)
{
	return set_sync(ROWS(0, 1));
}

CUresult impl_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t width, CUstream stream)
{
	return set_async(ROWS(0, 1), stream);
}

CUresult impl_cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                              size_t height)
{
	return set_sync(ROWS(pitch, height));
}

CUresult impl_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                                size_t height, CUstream stream)
{
	return set_async(ROWS(pitch, height), stream);
}

CUresult impl_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t width)
{
	return set_sync(ROWS(0, 1));
}

CUresult impl_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t width, CUstream stream)
{
	return set_async(ROWS(0, 1), stream);
}

CUresult impl_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                               size_t height)
{
	return set_sync(ROWS(pitch, height));
}

CUresult impl_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                 size_t height, CUstream stream)
{
	return set_async(ROWS(pitch, height), stream);
}

CUresult impl_cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t width)
{
	return set_sync(ROWS(0, 1));
}

CUresult impl_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t width, CUstream stream)
{
	return set_async(ROWS(0, 1), stream);
}

CUresult impl_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                               size_t height)
{
	return set_sync(ROWS(pitch, height));
}

CUresult impl_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                 size_t height, CUstream stream)
{
	return set_async(ROWS(pitch, height), stream);
}
