#include "shim/contexts/context.h"

#include "shim/cap/blocks.h"
#include "shim/code/module.h"
#include "shim/contexts/owned.h"
#include "shim/device.h"
#include "shim/guard/pages.h"
#include "shim/log/log.h"
#include "shim/recorder/recorder.h"
#include "shim/share/share.h"
#include "shim/tenant/tenant.h"

struct table contexts;
_Atomic(struct context *) context_newest;
pthread_rwlock_t contexts_lifetime = PTHREAD_RWLOCK_INITIALIZER;

void context_init(struct context *context, struct device *device, enum context_kind kind)
{
	context->device = device;
	context->kind = kind;
	lane_init(&context->default_lane, LANE_DEFAULT, context, CU_STREAM_LEGACY);
}

static void log_opening(const struct context *context)
{
	static const char *const kinds[] = {"primary", "native", "merged"};
	struct log_field fields[6] = {
		LOG_NUMBER("gpu", context->device->ordinal),
		LOG_TEXT("kind", kinds[context->kind]),
		LOG_TEXT("library", context->opener.library),
	};
	struct green *green = context->green;

	if (green) {
		fields[3] = LOG_NUMBER("requested_sms", context->asked_sms ?: green->sms);
		fields[4] = LOG_NUMBER("granted_sms", green->sms);
	}
	log_event("context", fields);
}

CUresult context_publish(struct context *context)
{
	if (context->kind != CONTEXT_MERGED)
		share_open_context(context);
	context->alive = true;
	context->device->native_count += context->kind == CONTEXT_NATIVE;
	if (!table_put(&contexts, context->handle, context))
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (context->kind != CONTEXT_MERGED)
		context_newest = context;
	pages_note_gpu(context->device->ordinal);
	log_opening(context);
	context->device->was_used = true;
	tenant_publish();
	return CUDA_SUCCESS;
}

void context_retire(struct context *context)
{
	struct device *device = context->device;
	struct context *expected = context;

	if (context->kind != CONTEXT_MERGED) {
		recorder_forget_context(context->real);
		modules_forget_context(context->real);
		owned_forget_all(context);
		blocks_forget_context(context);
		share_close_context(context);
	}
	device->native_count -= context->kind == CONTEXT_NATIVE;
	atomic_compare_exchange_strong(&device->recent, &expected, &device->primary);
	pthread_rwlock_wrlock(&contexts_lifetime);
	context->alive = false;
	pthread_rwlock_unlock(&contexts_lifetime);

	if (context->kind == CONTEXT_NATIVE) {
		context->member.has_joined = false;
		context->member.looks = 0;
	}
	lanes_forget_context(context);
	if (context->kind != CONTEXT_PRIMARY)
		table_take(&contexts, context->handle);
}
