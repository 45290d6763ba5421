#include "shim/recorder/fault.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/log/log.h"
#include "shim/mps.h"
#include "shim/process.h"
#include "shim/recorder/file.h"
#include "shim/recorder/life.h"
#include "shim/recorder/pointers.h"
#include "shim/recorder/prober.h"
#include "shim/recorder/report.h"
#include "shim/share/share.h"

#include <string.h>
#include <unistd.h>

static atomic_bool was_seen;

bool fault_is_sticky(CUresult error)
{
	switch (error) {
	case CUDA_ERROR_ECC_UNCORRECTABLE:
	case CUDA_ERROR_NVLINK_UNCORRECTABLE:
	case CUDA_ERROR_CONTAINED:
	case CUDA_ERROR_ILLEGAL_ADDRESS:
	case CUDA_ERROR_LAUNCH_TIMEOUT:
	case CUDA_ERROR_ASSERT:
	case CUDA_ERROR_HARDWARE_STACK_ERROR:
	case CUDA_ERROR_ILLEGAL_INSTRUCTION:
	case CUDA_ERROR_MISALIGNED_ADDRESS:
	case CUDA_ERROR_INVALID_ADDRESS_SPACE:
	case CUDA_ERROR_INVALID_PC:
	case CUDA_ERROR_LAUNCH_FAILED:
	case CUDA_ERROR_TENSOR_MEMORY_LEAK:
	case CUDA_ERROR_MPS_CLIENT_TERMINATED:
	case CUDA_ERROR_EXTERNAL_DEVICE:
		return true;
	default:
		return false;
	}
}

bool fault_was_seen(void)
{
	return was_seen;
}

/* The driver's answers no longer tell what had finished, so all later work is a candidate. */
static void find_candidates(struct digest *digest, struct text *pointers,
                            const struct history *history)
{
	for (const struct item *item = history->items; item < history->items + history->item_count;
	     item++) {
		if (item_is_pending(item) && item->track->answer == RING_FAULTED &&
		    item->entry.kind != RING_WAIT) {
			digest_add(digest, item);
			pointers_describe(pointers, history, item);
		}
	}
}

static void describe_cause(struct text *out, const struct history *history,
                           const struct digest *digest, const struct text *pointers)
{
	if (!digest->total) {
		text_add(
			out,
			"no recorded work of this process was unfinished, so the cause may be another MPS client");
		return;
	}
	text_add(out, "%s",
	         digest->line_count > 1 ? "the candidates are " : "the only candidate is ");
	digest_mention(out, history, digest);
	if (pointers->length)
		text_add(out, ". %.*s", (int)strcspn(pointers->data, "\n"), pointers->data);
}

static void report(CUresult error, const char *where, const struct history *history)
{
	/* Only one thread ever gets here, and its stack may be small. */
	static struct report report;
	static struct digest digest;
	static char buffers[2][REPORT_TEXT_MAX];
	struct text pointers = text_in(buffers[0], sizeof(buffers[0]));
	struct text candidates = text_in(buffers[1], sizeof(buffers[1]));
	struct text message = report_begin(&report);
	struct context *context = this_thread ? context_current() : nullptr;

	find_candidates(&digest, &pointers, history);
	digest_describe(&candidates, history, &digest);

	unsigned gpu = digest.total ? digest.lines[0].item->track->gpu
	               : context    ? (unsigned)context->device->ordinal
	                            : 0;

	text_add(&message, "GPU %u faulted with %s, seen in %s; ", gpu, driver_error_name(error),
	         where);
	describe_cause(&message, history, &digest, &pointers);
	report_add(
		&report,
		LOG_FIELDS(
			LOG_TEXT("error", driver_error_name(error)), LOG_NUMBER("code", error),
			LOG_NUMBER("gpu", gpu), LOG_TEXT("seen_in", where),
			LOG_NUMBER("candidate_count", digest.total),
			LOG_TEXT("candidates", report_text(candidates.data)),
			LOG_TEXT("pointers", report_text(pointers.data)),
			LOG_TEXT(
				"fix",
				"Restart the process, as its context is lost; CUSHION_ON_FAULT=exit ends it at once. To narrow the candidates, run it again with CUDA_LAUNCH_BLOCKING=1")));
	if (digest.total)
		report_add_place(&report, digest.lines[0].item);
	if (digest.line_count == 1)
		report_add_item(&report, history, digest.lines[0].item);
	report_send(&report, "fault", 0, TENANT_FAULTED);
}

/* Other threads wait for the report, since the error may make them end the process. */
SLOW_PATH void fault_note(CUresult error, const char *where)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (!fault_is_sticky(error) || !recorder_start())
		return;
	/* The error is of Cushion's own making. A program that saw it could change the exit status.
	 */
	while (mps_is_leaving())
		pause();
	pthread_mutex_lock(&lock);
	if (!atomic_exchange(&was_seen, true)) {
		prober_look();

		struct history *history = file_read_unfinished();

		if (history)
			report(error, where, history);
		history_free(history);
		share_explain_fault(error);
		if (process_policy.on_fault == POLICY_EXIT)
			recorder_exit(POLICY_FAULT_STATUS);
	}
	pthread_mutex_unlock(&lock);
}
