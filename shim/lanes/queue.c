#include "shim/lanes/queue.h"

#include "shim/code/kernel.h"
#include "shim/device.h"
#include "shim/lanes/pooling.h"

#include <string.h>

/* Reading the stack is slow, so later switches leave it to the framework's first kernel. */
constexpr unsigned LOOKS_MAX = 16;

atomic_bool queue_watches;

static bool is_framework(const char *path)
{
	return strstr(path, "libtorch_cuda.so") || strstr(path, "libc10_cuda.so") ||
	       strstr(path, "/cupy/") || strstr(path, "/cupy_backends/");
}

static void enlist(struct queue *queue, struct context *context)
{
	if (!context->member.is_listed) {
		context->member.is_listed = true;
		context->member.next = queue->members;
		queue->members = context;
	}
	context->member.has_joined = true;
}

static bool join_if_called_by_framework(struct context *context)
{
	struct device *device = context->device;

	if (!caller_includes(is_framework))
		return false;
	pthread_mutex_lock(&device->queue.lock);
	if (!device->queue.last)
		device->queue.settled = device->queue.last = &device->primary;
	enlist(&device->queue, &device->primary);
	enlist(&device->queue, context);
	pthread_mutex_unlock(&device->queue.lock);
	pooling_look();
	return true;
}

static bool may_join(const struct context *context)
{
	return context && context->kind == CONTEXT_NATIVE && !context->member.has_joined;
}

void queue_note_launch(CUfunction handle)
{
	struct context *context = context_current();
	struct kernel *kernel = may_join(context) ? kernel_of(handle) : nullptr;

	if (kernel && !kernel->is_no_frameworks && !join_if_called_by_framework(context))
		kernel->is_no_frameworks = true;
}

void queue_note_switch(struct context *to)
{
	if (may_join(to) && to->member.looks < LOOKS_MAX) {
		to->member.looks++;
		join_if_called_by_framework(to);
	}
}

/* A call that found the queue settled may reach the driver too late. The new epoch tells it so. */
SLOW_PATH CUresult queue_move(struct context *to)
{
	struct queue *queue = &to->device->queue;
	CUresult result = CUDA_SUCCESS;

	pthread_mutex_lock(&queue->lock);
	if (queue->last != to) {
		queue->settled = nullptr;
		lanes_advance_epoch();
		result = lanes_order(queue->last, to);
	}
	if (!result)
		queue->settled = queue->last = to;
	pthread_mutex_unlock(&queue->lock);
	return result;
}
