/* Calls that put several things on a stream at once. They are run in order. */
#include "tests/sim/core.h"

CUresult impl_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                    [[maybe_unused]] CUmemcpyAttributes *attributes,
                                    [[maybe_unused]] size_t *starts,
                                    [[maybe_unused]] size_t attribute_count, CUstream stream)
{
	/* cuda.h forbids the legacy stream here. */
	REQUIRE(count && stream != CU_STREAM_LEGACY && (stream || thread.per_thread_call),
	        INVALID_VALUE);
	for (size_t i = 0; i < count; i++)
		TRY(impl_cuMemcpyAsync(to[i], from[i], sizes[i], stream));
	return CUDA_SUCCESS;
}

static CUresult submit_word(CUstream stream, const CUstreamBatchMemOpParams *word)
{
	const struct CUstreamMemOpWaitValueParams_st *wait = &word->waitValue;
	const struct CUstreamMemOpWriteValueParams_st *write = &word->writeValue;

	switch (word->operation) {
	case CU_STREAM_MEM_OP_WAIT_VALUE_32:
		return impl_cuStreamWaitValue32_v2(stream, wait->address, wait->value, wait->flags);
	case CU_STREAM_MEM_OP_WAIT_VALUE_64:
		return impl_cuStreamWaitValue64_v2(stream, wait->address, wait->value64,
		                                   wait->flags);
	case CU_STREAM_MEM_OP_WRITE_VALUE_32:
		return impl_cuStreamWriteValue32_v2(stream, write->address, write->value,
		                                    write->flags);
	case CU_STREAM_MEM_OP_WRITE_VALUE_64:
		return impl_cuStreamWriteValue64_v2(stream, write->address, write->value64,
		                                    write->flags);
	default:
		return call_missing("this memory operation");
	}
}

CUresult impl_cuStreamBatchMemOp_v2(CUstream stream, unsigned count,
                                    CUstreamBatchMemOpParams *words, unsigned flags)
{
	REQUIRE(words && !flags, INVALID_VALUE);
	for (unsigned i = 0; i < count; i++)
		TRY(submit_word(stream, &words[i]));
	return CUDA_SUCCESS;
}
