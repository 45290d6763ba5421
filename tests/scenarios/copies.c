/*
 * Copies and sets keep their place among the kernels, and block the host when they used to.
 */
#include "tests/scenarios/common/scenario.h"

#define WORD sizeof(uint32_t)
#define PATTERN 0x01010101u

/* The call, which must write PATTERN to `word`, lands between two kernels on `stream`. */
#define EXPECT_WRITES_IN_ORDER(stream, call)                                                       \
	do {                                                                                       \
		CHECK(kernel_launch(call_spin_write(word, 7, SLOW / 4), stream));                  \
		CHECK(call);                                                                       \
		CHECK(kernel_launch(call_update(word, 1, 1, 0), stream));                          \
		CHECK(cuStreamSynchronize(stream));                                                \
		EXPECT_EQ(gpu_read(word), PATTERN + 1);                                            \
	} while (0)

/* The call, which must copy `word` to `host`, waits for the kernel before it and for itself. */
#define EXPECT_READS_IN_ORDER(call)                                                                \
	do {                                                                                       \
		CHECK(kernel_launch(call_spin_write(word, __LINE__, SLOW / 4), nullptr));          \
		CHECK(call);                                                                       \
		EXPECT_EQ(*host, __LINE__);                                                        \
	} while (0)

/* Both descriptions of a copy have these members. */
#define ONE_WORD(to, from)                                                                         \
	.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = (from), .srcPitch = WORD,             \
	.dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = (to), .dstPitch = WORD,               \
	.WidthInBytes = WORD, .Height = 1

static CUdeviceptr new_pattern(void)
{
	CUdeviceptr source = gpu_alloc(WORD);

	gpu_write(source, PATTERN);
	return source;
}

TEST_UNCHANGED(synchronous_sets_are_default_stream_work)
{
	scenario_open();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	CUdeviceptr word = gpu_alloc(WORD);

	EXPECT_WRITES_IN_ORDER(nullptr, cuMemsetD32(word, PATTERN, 1));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemsetD8(word, 1, 4));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemsetD16(word, 0x101, 2));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemsetD2D8(word, WORD, 1, 4, 1));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemsetD2D16(word, WORD, 0x101, 2, 1));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemsetD2D32(word, WORD, PATTERN, 1, 1));
}

TEST_UNCHANGED(synchronous_copies_are_default_stream_work)
{
	CUcontext context = scenario_open();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	CUdeviceptr word = gpu_alloc(WORD);
	CUdeviceptr source = new_pattern();
	CUDA_MEMCPY2D plane = {ONE_WORD(word, source)};
	CUDA_MEMCPY3D volume = {ONE_WORD(word, source), .Depth = 1};
	uint32_t pageable = PATTERN;

	EXPECT_WRITES_IN_ORDER(nullptr, cuMemcpyHtoD(word, &pageable, WORD));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpyDtoD(word, source, WORD));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpy(word, source, WORD));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpyPeer(word, context, source, context, WORD));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpy2D(&plane));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpy2DUnaligned(&plane));
	EXPECT_WRITES_IN_ORDER(blocking, cuMemcpy3D(&volume));
}

TEST_UNCHANGED(asynchronous_copies_and_sets_follow_their_stream)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr word = gpu_alloc(WORD);
	CUdeviceptr source = new_pattern();
	CUDA_MEMCPY2D plane = {ONE_WORD(word, source)};
	uint32_t *pinned = gpu_alloc_host(WORD);

	*pinned = PATTERN;
	EXPECT_WRITES_IN_ORDER(stream, cuMemsetD32Async(word, PATTERN, 1, stream));
	EXPECT_WRITES_IN_ORDER(stream, cuMemsetD2D8Async(word, WORD, 1, 4, 1, stream));
	EXPECT_WRITES_IN_ORDER(stream, cuMemcpyHtoDAsync(word, pinned, WORD, stream));
	EXPECT_WRITES_IN_ORDER(stream, cuMemcpyDtoDAsync(word, source, WORD, stream));
	EXPECT_WRITES_IN_ORDER(stream, cuMemcpy2DAsync(&plane, stream));
	EXPECT_WRITES_IN_ORDER(stream, cuStreamWriteValue32(stream, word, PATTERN, 0));
	EXPECT_WRITES_IN_ORDER(nullptr, cuMemcpyAsync(word, source, WORD, nullptr));
}

static void expect_reads_block(uint32_t *host)
{
	CUdeviceptr word = gpu_alloc(WORD);
	CUDA_MEMCPY2D plane = {ONE_WORD(0, word), .dstHost = host};

	plane.dstMemoryType = CU_MEMORYTYPE_HOST;
	EXPECT_READS_IN_ORDER(cuMemcpyDtoH(host, word, WORD));
	EXPECT_READS_IN_ORDER(cuMemcpy(gpu_address(host), word, WORD));
	EXPECT_READS_IN_ORDER(cuMemcpy2D(&plane));
}

TEST_UNCHANGED(copies_to_the_host_have_finished_when_they_return)
{
	uint32_t pageable = 0;

	scenario_open();
	expect_reads_block(&pageable);
	expect_reads_block(gpu_alloc_host(WORD));
}

TEST_UNCHANGED(pinned_memory_is_the_hosts_again_when_the_call_returns)
{
	scenario_open();
	CUdeviceptr word = gpu_alloc(WORD);
	uint32_t *pinned = gpu_alloc_host(WORD);

	CHECK(kernel_launch(call_spin_write(word, 7, SLOW), nullptr));
	CHECK(cuMemsetD32(gpu_address(pinned), PATTERN, 1));
	EXPECT_EQ(*pinned, PATTERN);

	CHECK(kernel_launch(call_spin_write(word, 7, SLOW), nullptr));
	CHECK(cuMemcpyHtoD(word, pinned, WORD));
	*pinned = 0;
	EXPECT_EQ(gpu_read(word), PATTERN);
}

TEST_UNCHANGED(sets_and_copies_within_the_gpu_do_not_block_the_host)
{
	scenario_open();
	CUstream other = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr word = gpu_alloc(WORD);
	CUdeviceptr source = new_pattern();
	struct rendezvous rendezvous = rendezvous_new();

	/* The driver may load a kernel of its own for the first copy. */
	CHECK(cuMemcpyDtoD(word, source, WORD));
	rendezvous_wait(&rendezvous, nullptr);
	CHECK(cuMemsetD32(word, 1, 1));
	CHECK(cuMemcpyDtoD(word, source, WORD));
	CHECK(cuMemcpy(word, source, WORD));
	rendezvous_signal(&rendezvous, other);
	CHECK(cuCtxSynchronize());
	EXPECT(rendezvous_met(&rendezvous));
}

TEST_UNCHANGED(context_flag_makes_every_synchronous_call_block)
{
	scenario_open();
	CUdeviceptr word = gpu_alloc(WORD);
	trail_t *trail = trail_new();

	CHECK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
	trail_append(trail, 1, nullptr);
	CHECK(cuMemsetD32(word, 1, 1));
	EXPECT_EQ(*trail, 1);
	CHECK(cuCtxSetFlags(0));
}
