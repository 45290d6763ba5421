#include "shim/recorder/report.h"

#include "shim/base.h"
#include "shim/recorder/file.h"
#include "shim/tenant/tenant.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t trouble_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_faulted;

struct text report_begin(struct report *report)
{
	report->field_count = 0;
	return text_in(report->message, sizeof(report->message));
}

void report_add(struct report *report, const struct log_field *fields)
{
	for (; fields->key && report->field_count + 1 < ARRAY_SIZE(report->fields); fields++)
		report->fields[report->field_count++] = *fields;
	report->fields[report->field_count] = (struct log_field){};
}

void report_add_place(struct report *report, const struct item *item)
{
	struct text stream = text_in(report->stream, sizeof(report->stream));

	describe_handle(&stream, item->track);
	report_add(report, LOG_FIELDS(LOG_TEXT("stream", stream.data),
	                              LOG_NUMBER("thread", item->track->thread)));
	if (item->track->sms)
		report_add(report, LOG_FIELDS(LOG_NUMBER("sms", item->track->sms)));
}

void report_add_item(struct report *report, const struct history *history, const struct item *item)
{
	struct name name = history_name(history, item->entry.name);
	struct name call = history_name(history, item->entry.call);
	struct text grid = text_in(report->grid, sizeof(report->grid));
	struct text block = text_in(report->block, sizeof(report->block));

	describe_name(history, item, &report->name);
	describe_grid(&grid, item);
	describe_block(&block, item);
	report_add(report, LOG_FIELDS(LOG_TEXT("kind", describe_kind(item)),
	                              LOG_TEXT("library", report_text(name.library)),
	                              LOG_TEXT("call", report_text(call.text)),
	                              LOG_TEXT("caller", report_text(call.library))));
	if (item->entry.kind == RING_KERNEL)
		report_add(report,
		           LOG_FIELDS(LOG_TEXT("symbol", name.text),
		                      LOG_TEXT("kernel", report->name.full),
		                      LOG_TEXT("grid", grid.data), LOG_TEXT("block", block.data)));
	else
		report_add(report, LOG_FIELDS(LOG_TEXT("work", report->name.full)));
}

/* A fault is for good, and outranks any hang. */
static void show_trouble(const char *message, bool is_fault)
{
	pthread_mutex_lock(&trouble_lock);
	if (!has_faulted)
		snprintf(ring->trouble, sizeof(ring->trouble), "%s", message);
	has_faulted |= is_fault;
	pthread_mutex_unlock(&trouble_lock);
}

void report_send(struct report *report, const char *event, uint64_t key, enum tenant_health trouble)
{
	log_finding(event, key, report->fields, "%s", report->message);
	show_trouble(report->message, trouble == TENANT_FAULTED);
	tenant_set_health(trouble, true);
}

void report_clear_hangs(void)
{
	tenant_set_health(TENANT_HUNG, false);
	show_trouble("", false);
}

bool report_has_trouble(void)
{
	pthread_mutex_lock(&trouble_lock);

	bool has_trouble = ring->trouble[0];

	pthread_mutex_unlock(&trouble_lock);
	return has_trouble;
}
