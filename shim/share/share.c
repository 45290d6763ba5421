#include "shim/share/share.h"

#include "shim/share/allocate.h"
#include "shim/share/descriptors.h"
#include "shim/share/layer.h"
#include "shim/share/lessons.h"
#include "shim/share/merge.h"
#include "shim/share/pause.h"
#include "shim/share/peers.h"
#include "shim/share/report.h"
#include "shim/share/serve.h"
#include "shim/share/torch.h"
#include "shim/share/unshare.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define GPUS_MAX 64

static bool is_on;

static void stand_down_in_child(void)
{
	if (is_on)
		descriptors_close_all();
	is_on = false;
	torch_listen(false);
	driver = driver_real;
}

/* It runs before the driver's own handler, after which our threads must not call the driver. */
static void stop(void)
{
	if (!is_on)
		return;
	peers_leave();
	share_lock();
	share_note_exit();
	share_unlock();
}

static bool can_start(void)
{
	struct policy_error error;

	if (!driver_has(cuCtxRecordEvent) || !driver_has(cuKernelGetParamInfo))
		report_stopped("it needs a driver for CUDA 12.5 or later", nullptr);
	else if (device_count > GPUS_MAX)
		report_stopped("more than 64 GPUs are visible", nullptr);
	else if (!peers_listen(&error))
		report_stopped("workers cannot reach each other", error.message);
	else if (!serve_start() || !merge_start())
		report_stopped("a thread cannot be started", nullptr);
	else
		return true;
	return false;
}

void share_start(void)
{
	ipc_layer_imports();
	query_layer_ranges();
	pthread_atfork(nullptr, nullptr, stand_down_in_child);
	if (!process_policy.shares_weights || !can_start())
		return;
	is_on = true;
	allocate_layer();
	segments_layer();
	bindings_layer();
	ipc_layer_exports();
	kernels_layer();
	calls_layer();
	torch_listen(true);
	atexit(stop);
}

void share_open_context(const struct context *context)
{
	if (!is_on)
		return;
	share_lock();

	bool is_open = desk_of(context->real) || desk_open(context->device, context->real);

	share_unlock();
	if (!is_open) {
		pause_enter();
		unshare_forever("out of memory");
		pause_leave();
	}
}

void share_close_context(const struct context *context)
{
	struct desk *desk = desk_of(context->real);
	struct arena *arena;
	struct arena *next;
	bool has_waited = false;

	share_lock();
	DL_FOREACH_SAFE(arenas, arena, next) {
		if (arena->shape.context != context->real)
			continue;
		if (!has_waited)
			pause_wait_as_free(context->real);
		has_waited = true;
		allocate_discard(arena);
	}
	if (desk) {
		lessons_forget_desk(desk);
		desk_close(desk);
	}
	share_unlock();
}

uint64_t share_bytes(const struct device *device)
{
	uint64_t count = 0;

	DESKS_FOREACH(desk)
		count += desk->device == device ? desk->shared_pages : 0;
	return count * PAGE_BYTES;
}
