#include "shim/share/report.h"

#include "recorder/symbol.h"
#include "shim/code/kernel.h"
#include "shim/driver.h"
#include "shim/log/log.h"
#include "shim/share/buffers.h"
#include "shim/share/share.h"

#include <string.h>

/* A worker whose pages keep changing would otherwise fill the log. */
#define RECORDS_MAX 500

void report_stopped(const char *reason, const char *detail)
{
	uint64_t key = (uintptr_t)reason;

	if (log_first("not_sharing", key))
		log_finding("not_sharing", key,
		            LOG_FIELDS(LOG_TEXT("reason", reason), LOG_TEXT("detail", detail)),
		            "weights stay private: %s%s%s", reason, detail ? ": " : "",
		            detail ?: "");
}

static bool count_page(struct page *page, void *argument)
{
	struct census *census = argument;

	if (page->state == PAGE_ABSENT)
		return false;
	if (page->state >= PAGE_SHARED)
		census->shared += PAGE_BYTES;
	else if (page->is_pinned)
		census->pinned += PAGE_BYTES;
	else if (page->state == PAGE_HASHED)
		census->unmatched += PAGE_BYTES;
	else if (page->state == PAGE_BLANK || !buffers_fill_with_weights(page))
		census->scratch += PAGE_BYTES;
	else
		census->changing += PAGE_BYTES;
	return false;
}

void report_pages(struct desk *desk)
{
	static unsigned records;
	struct census census = {};

	arenas_gather(desk, count_page, &census, nullptr, SIZE_MAX);
	if (!memcmp(&census, &desk->logged, sizeof(census)))
		return;
	desk->logged = census;
	if (records++ < RECORDS_MAX)
		log_event("sharing", LOG_FIELDS(LOG_NUMBER("gpu", desk->device->ordinal),
		                                LOG_NUMBER("shared_bytes", census.shared),
		                                LOG_NUMBER("unmatched_bytes", census.unmatched),
		                                LOG_NUMBER("changing_bytes", census.changing),
		                                LOG_NUMBER("pinned_bytes", census.pinned),
		                                LOG_NUMBER("scratch_bytes", census.scratch)));
}

void report_copies(const struct desk *desk, size_t page_count, CUfunction kernel)
{
	static atomic_ullong records;
	struct kernel *known = kernel ? kernel_of(kernel) : nullptr;
	struct kernel_name name;

	if (!page_count || records++ >= RECORDS_MAX)
		return;
	if (known)
		symbol_demangle(known->symbol, &name);
	log_event("unshared", LOG_FIELDS(LOG_NUMBER("gpu", desk->device->ordinal),
	                                 LOG_NUMBER("bytes", page_count * PAGE_BYTES),
	                                 LOG_TEXT("symbol", known ? known->symbol : nullptr),
	                                 LOG_TEXT("kernel", known ? name.full : nullptr)));
}

void report_long_wait(void)
{
	if (log_first("unshare_waits", 0))
		log_finding(
			"unshare_waits", 0,
			LOG_FIELDS(LOG_TEXT(
				"fix",
				"If a running kernel waits for this thread, set CUSHION_SHARE=off.")),
			"a write to shared weights is waiting for this process's work on the GPU to finish");
}

void report_failed_write(CUresult error)
{
	if (log_first("unshare_failed", error))
		log_finding(
			"unshare_failed", error,
			LOG_FIELDS(
				LOG_TEXT("error", driver_error_name(error)),
				LOG_TEXT("fix", "Leave room for the weights that workers change.")),
			"a write to shared weights was refused, as making a private copy failed with %s",
			driver_error_name(error));
}

static void explain_fault(const struct device *device, CUresult error)
{
	uint64_t bytes = share_bytes(device);

	if (error == CUDA_ERROR_ILLEGAL_ADDRESS && bytes &&
	    log_first("shared_fault", device->ordinal))
		log_finding(
			"shared_fault", device->ordinal,
			LOG_FIELDS(
				LOG_NUMBER("gpu", device->ordinal),
				LOG_NUMBER("shared_bytes", bytes),
				LOG_TEXT(
					"fix",
					"Run with CUSHION_SHARE=off. If the fault goes, sharing caused it.")),
			"GPU %d faulted while %llu MiB of weights were shared read-only; a write that CUSHION_SHARE did not foresee may be the cause. No other worker's weights changed",
			device->ordinal, (unsigned long long)bytes >> 20);
}

void share_explain_fault(CUresult error)
{
	DESKS_FOREACH(desk)
		explain_fault(desk->device, error);
}
