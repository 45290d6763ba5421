#include "shim/recorder/hang.h"

#include "shim/process.h"
#include "shim/recorder/life.h"
#include "shim/recorder/report.h"
#include "shim/recorder/stack.h"

#include <stdio.h>

#define SECONDS(nanoseconds)                                                                       \
	(unsigned)((nanoseconds) / 1000000000), (unsigned)((nanoseconds) / 100000000 % 10)

static const struct wording {
	const char *state;
	const char *verb;
	const char *fix;
} wordings[] = {
	[STALL_RUNNING] =
		{"running", "has not finished",
                 "Look for a loop or a wait in it that cannot end. If it is only slow, raise CUSHION_HANG_AFTER; to have the job restarted, set CUSHION_ON_HANG=exit"},
	[STALL_COLLECTIVE] =
		{"collective", "is waiting for its peers",
                 "Look at the other ranks: the one that stalled first, or that has no report, is the likely cause"},
	[STALL_WAITING] = {"waiting",
                           "is waiting for a signal that no stream of this process owes it",
                           "Look at whoever should record the event or write the value"},
};

static uint64_t hang_count;
static unsigned lasting;

static void describe_message(struct text *out, const struct history *history,
                             const struct stream *stream, const struct stall *stall,
                             const struct digest *suspects, uint64_t stalled_ns)
{
	text_add(out, "no progress for %u.%u s on ", SECONDS(stalled_ns));
	describe_stream(out, stream);
	text_add(out, ": %s", stall->is_exact ? "" : "one of ");
	digest_mention(out, history, suspects);
	text_add(out, " %s", wordings[stall->state].verb);
}

static void describe_waiting(struct text *out, const struct history *history,
                             const struct stream *stream)
{
	EACH_STREAM(other, history) {
		if (other == stream || !other->head || stall_root(history, other) != stream)
			continue;
		text_add(out, "%s", out->length ? "\n" : "");
		describe_stream(out, other);
		text_add(out, " waits at ");
		describe_item(out, history, other->head);
	}
}

/* Only the watchdog uses it, and it is large. */
static struct {
	struct report report;
	struct stacks stacks;
	char candidates[REPORT_TEXT_MAX];
	char queued[REPORT_TEXT_MAX];
	char waiting[REPORT_TEXT_MAX];
} space;

static void add_lists(const struct history *history, const struct stream *stream,
                      const struct stall *stall, const struct digest *suspects)
{
	struct text candidates = text_in(space.candidates, sizeof(space.candidates));
	struct text queued = text_in(space.queued, sizeof(space.queued));
	struct text waiting = text_in(space.waiting, sizeof(space.waiting));
	struct digest behind = {};

	for (const struct item *item = stall->behind; item < stream->end; item++)
		if (item_is_pending(item))
			digest_add(&behind, item);
	if (!stall->is_exact || stream->head->entry.kind == RING_GRAPH)
		digest_describe(&candidates, history, suspects);
	digest_describe(&queued, history, &behind);
	describe_waiting(&waiting, history, stream);
	report_add(&space.report, LOG_FIELDS(LOG_TEXT("candidates", report_text(candidates.data)),
	                                     LOG_NUMBER("queued_count", behind.total),
	                                     LOG_TEXT("queued", report_text(queued.data)),
	                                     LOG_TEXT("waiting", report_text(waiting.data))));
}

static void add_stacks(const struct stream *stream)
{
	stacks_take(&space.stacks, stream->head->track->thread);
	report_add(&space.report, LOG_FIELDS(LOG_TEXT("waits_in", space.stacks.call),
	                                     LOG_TEXT("stack", report_text(space.stacks.native)),
	                                     LOG_TEXT("python", report_text(space.stacks.python))));
}

struct hang hang_begin(const struct history *history, const struct stream *stream,
                       const struct stall *stall, uint64_t stalled_ns)
{
	struct hang hang = {.key = ++hang_count, .gpu = stream->track->gpu};
	struct text message = report_begin(&space.report);
	struct digest suspects = {};

	for (unsigned i = 0; i < stall->suspect_count; i++)
		digest_add(&suspects, stall->suspects[i]);
	describe_message(&message, history, stream, stall, &suspects, stalled_ns);
	report_add(&space.report,
	           LOG_FIELDS(LOG_TEXT("state", wordings[stall->state].state),
	                      LOG_NUMBER("stalled_ms", stalled_ns / 1000000),
	                      LOG_NUMBER("gpu", hang.gpu), LOG_NUMBER("exact", stall->is_exact),
	                      LOG_TEXT("fix", wordings[stall->state].fix)));
	report_add_place(&space.report, stream->head);
	if (stall->is_exact)
		report_add_item(&space.report, history, stream->head);
	snprintf(hang.name, sizeof(hang.name), "%s",
	         stall->is_exact ? space.report.name.brief : "the stalled work");
	add_lists(history, stream, stall, &suspects);
	add_stacks(stream);
	report_send(&space.report, "hang", hang.key, TENANT_HUNG);
	lasting++;
	if (process_policy.on_hang == POLICY_EXIT)
		recorder_exit(POLICY_HANG_STATUS);
	return hang;
}

void hang_end(const struct hang *hang, bool has_faulted, uint64_t stalled_ns)
{
	if (!--lasting)
		report_clear_hangs();
	if (!has_faulted)
		log_finding(
			"resumed", hang->key,
			LOG_FIELDS(
				LOG_NUMBER("stalled_ms", stalled_ns / 1000000),
				LOG_NUMBER("gpu", hang->gpu), LOG_TEXT("work", hang->name),
				LOG_TEXT(
					"fix",
					"If it is meant to take this long, raise CUSHION_HANG_AFTER")),
			"%s finished on GPU %u after about %u.%u s", hang->name, hang->gpu,
			SECONDS(stalled_ns));
}
