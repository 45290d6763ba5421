/* The small things that go on streams: host functions, and writes of and waits for words. */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

/* It runs on whichever thread waits for it, and may block. */
static void perform_host(struct job *job)
{
	if (!job->running)
		return;
	thread.in_host_function = true;
	core_unlock();
	if (job->task.host.callback)
		job->task.host.callback(job->task.host.stream, CUDA_SUCCESS, job->task.host.data);
	else
		job->task.host.function(job->task.host.data);
	core_lock();
	thread.in_host_function = false;
}

struct task host_task(CUhostFn function, void *data)
{
	return (struct task){.type = CU_GRAPH_NODE_TYPE_HOST,
	                     .name = "a host function",
	                     .perform = perform_host,
	                     .host = {.function = function, .data = data}};
}

CUresult impl_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
	TRY(stream_open(&stream));
	REQUIRE(function, INVALID_VALUE);
	return stream_submit(stream, host_task(function, data));
}

CUresult impl_cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                                  unsigned flags)
{
	struct task task = host_task(nullptr, data);

	task.host.callback = callback;
	task.host.stream = stream;
	TRY(stream_open(&stream));
	REQUIRE(callback && !flags, INVALID_VALUE);
	if (stream->end.capture)
		return capture_fail(stream->end.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return stream_submit(stream, task);
}

static void perform_write(struct job *job)
{
	CUdeviceptr address = job->task.word.address;

	if (job->running && job->task.word.size == sizeof(uint32_t))
		__atomic_store_n((uint32_t *)address, job->task.word.value, __ATOMIC_RELEASE);
	else if (job->running)
		__atomic_store_n((uint64_t *)address, job->task.word.value, __ATOMIC_RELEASE);
}

static unsigned wait_count;

static void count_wait(struct job *job)
{
	wait_count += !job->running;
}

unsigned sim_wait_count(void)
{
	core_lock();
	unsigned count = wait_count;
	core_unlock();
	return count;
}

static bool word_arrived(const struct job *job)
{
	bool narrow = job->task.word.size == sizeof(uint32_t);
	CUdeviceptr address = job->task.word.address;
	uint64_t wanted = job->task.word.value;
	uint64_t word = narrow ? __atomic_load_n((uint32_t *)address, __ATOMIC_ACQUIRE)
	                       : __atomic_load_n((uint64_t *)address, __ATOMIC_ACQUIRE);

	switch (job->task.word.flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
	case CU_STREAM_WAIT_VALUE_EQ:
		return word == wanted;
	case CU_STREAM_WAIT_VALUE_AND:
		return word & wanted;
	case CU_STREAM_WAIT_VALUE_NOR:
		return narrow ? (uint32_t)~(word | wanted) : ~(word | wanted);
	default:
		return (narrow ? (int32_t)(word - wanted) : (int64_t)(word - wanted)) >= 0;
	}
}

static CUresult word_task(bool waits, CUdeviceptr address, uint64_t value, size_t size,
                          unsigned flags, struct task *task)
{
	REQUIRE(memory_find(address, size) && address % size == 0, INVALID_VALUE);
	*task = (struct task){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
	                      .name = "a word operation",
	                      .perform = waits ? count_wait : perform_write,
	                      .released = waits ? word_arrived : nullptr,
	                      .word = {address, value, size, flags}};
	return CUDA_SUCCESS;
}

CUresult wait_task(const struct CUstreamMemOpWaitValueParams_st *wait, struct task *task)
{
	return word_task(true, wait->address, wait->value, sizeof(wait->value), wait->flags, task);
}

static CUresult submit_word(CUstream stream, bool waits, CUdeviceptr address, uint64_t value,
                            size_t size, unsigned flags)
{
	struct task task;

	TRY(stream_open(&stream));
	TRY(word_task(waits, address, value, size, flags, &task));
	return stream_submit(stream, task);
}

CUresult impl_cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                      unsigned flags)
{
	return submit_word(stream, false, address, value, sizeof(value), flags);
}

CUresult impl_cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                      unsigned flags)
{
	return submit_word(stream, false, address, value, sizeof(value), flags);
}

CUresult impl_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                     unsigned flags)
{
	return submit_word(stream, true, address, value, sizeof(value), flags);
}

CUresult impl_cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                     unsigned flags)
{
	return submit_word(stream, true, address, value, sizeof(value), flags);
}

/* Hints about managed memory change nothing here, but take their place in the stream. */
static CUresult submit_hint(CUstream stream, CUdeviceptr address, size_t size)
{
	const struct allocation *allocation = memory_find(address, size);

	TRY(stream_open(&stream));
	REQUIRE(allocation && allocation->kind == MEMORY_MANAGED, INVALID_VALUE);
	return stream_submit(stream, (struct task){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult impl_cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size,
                                     [[maybe_unused]] unsigned flags)
{
	return submit_hint(stream, address, size);
}

CUresult impl_cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size,
                                    [[maybe_unused]] CUmemLocation location,
                                    [[maybe_unused]] unsigned flags, CUstream stream)
{
	return submit_hint(stream, address, size);
}
