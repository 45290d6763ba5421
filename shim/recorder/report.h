/* What the records of a hang and of a fault share. */
#pragma once

#include "recorder/describe.h"
#include "shim/log/log.h"
#include "tenants/record.h"

/* The log cuts longer texts. */
#define REPORT_TEXT_MAX 16384

struct report {
	struct log_field fields[32];
	unsigned field_count;
	char message[sizeof(((struct ring_header *)0)->trouble)];
	struct kernel_name name;
	char grid[40];
	char block[40];
	char stream[24];
};

/* Returns the message, to add to. */
struct text report_begin(struct report *report);

/* The texts must last until report_send. */
void report_add(struct report *report, const struct log_field *fields);
void report_add_place(struct report *report, const struct item *item);
void report_add_item(struct report *report, const struct history *history, const struct item *item);

/* Writes the finding, and then shows the trouble in the ring and in the tenant's health. */
void report_send(struct report *report, const char *event, uint64_t key,
                 enum tenant_health trouble);

/* Once no hang is left. */
void report_clear_hangs(void);

bool report_has_trouble(void);

/* Leaves an empty text out of the record. */
static inline const char *report_text(const char *text)
{
	return *text ? text : nullptr;
}
