#include "tools/cushion/log/summary.h"

#include "tools/cushion/log/advice.h"
#include "tools/cushion/log/findings.h"
#include "tools/cushion/log/show.h"
#include "tools/cushion/log/stalls.h"

#include <stdio.h>
#include <stdlib.h>

/* Of each event. A narrow filter shows all that were kept, with their details. */
#define MESSAGES_SHOWN 5

static struct totals {
	struct tally records;
	uint64_t findings;
	/* The findings that had no room here, and the logs that had none for them. */
	uint64_t left_out;
	struct tally losses;
} totals;

void summary_add(const struct filter *filter, const struct process *process,
                 const struct line *line)
{
	struct filter of_process = *filter;

	tally_count(&totals.records, process, 1);
	if (span_is(line->event, "repeats"))
		findings_add_repeats(process, line);
	of_process.event = of_process.text = nullptr;
	if (line_marks_loss(line) && filter_passes(&of_process, process, line))
		tally_count(&totals.losses, process, 1);
	if (!line_is_finding(line) || !filter_passes(filter, process, line))
		return;
	totals.findings++;
	totals.left_out += !findings_add(process, line);
	if (!filter_is_narrow(filter))
		stalls_add(process, line);
}

static void print_details(const struct line *line)
{
	static const char *const details[][2] = {
		{"candidates", "Candidates"},   {"pointers", "Suspect pointers"},
		{"queued", "Queued behind it"}, {"waiting", "Waiting for it"},
		{"stack", "Native stack"},      {"python", "Python stack"},
	};
	char text[SHOW_TEXT_MAX], *rest;

	for (size_t i = 0; i < sizeof(details) / sizeof(*details); i++) {
		if (!*span_text(line_get(line, details[i][0]), text, sizeof(text)))
			continue;
		show_line("    %s:", details[i][1]);
		for (char *row = strtok_r(text, "\n", &rest); row;
		     row = strtok_r(nullptr, "\n", &rest))
			show_line("      %s", row);
	}
}

/* `fix` holds the one printed last, which is not said again. */
static void print_finding(const struct event *event, const struct finding *finding,
                          bool with_details, char fix[SHOW_TEXT_MAX])
{
	char text[SHOW_TEXT_MAX];
	struct line line;

	line_scan(&line, finding->record, finding->length);
	show_line("  %s", span_text(line_get(&line, "message"), text, sizeof(text)));
	show_line("    %s%s in %s, last logged at %s", event->has_overflowed ? "At least " : "",
	          show_count(finding->tally.times, "time").text,
	          show_count(finding->tally.processes, "process").text,
	          show_time(line_time(&line)).text);
	show_line("    By %s%s%s", show_process(&finding->process).text,
	          finding->process.command[0] ? ": " : "", finding->process.command);
	if (with_details)
		print_details(&line);
	if (!*span_text(line_get(&line, "fix"), text, sizeof(text)))
		snprintf(text, sizeof(text), "%s", advice_fix(event->name));
	if (*text)
		show_line("    Fix: %s", strcmp(text, fix) ? text : "the same");
	memcpy(fix, text, sizeof(text));
}

static int latest_first(const void *a, const void *b)
{
	double first = **(const double *const *)a, second = **(const double *const *)b;

	return (first < second) - (first > second);
}

static void print_event(const struct event *event, bool in_full)
{
	const double *times[FINDINGS_MESSAGES_MAX];
	char fix[SHOW_TEXT_MAX] = "";
	size_t i;

	for (i = 0; i < event->count; i++)
		times[i] = &event->times[i];
	qsort(times, event->count, sizeof(*times), latest_first);
	show_line("%s: %s in %s", event->name, show_count(event->tally.times, "time").text,
	          show_count(event->tally.processes, "process").text);
	for (i = 0; i < event->count && (in_full || i < MESSAGES_SHOWN); i++)
		print_finding(event, &event->findings[times[i] - event->times], in_full || !i, fix);
	if (event->has_overflowed)
		show_line("  There are earlier ones; --list shows them all.");
	else if (i < event->count)
		show_line("  And %s; --event %s shows them all.",
		          show_count(event->count - i, "earlier one").text, event->name);
	putchar('\n');
}

static int gravest_first(const void *a, const void *b)
{
	const struct event *first = *(void *const *)a, *second = *(void *const *)b;

	return advice_order(first->name) - advice_order(second->name)
	               ?: strcmp(first->name, second->name);
}

static void print_totals(const struct filter *filter)
{
	const char *none = filter_is_set(filter) ? "No matching findings" : "No findings";

	if (totals.losses.processes)
		show_line("Findings may be missing: %s reached a limit of the log.",
		          show_count(totals.losses.processes, "process").text);
	if (totals.left_out)
		show_line("Left out %s of too many different events; --list shows them all.",
		          show_count(totals.left_out, "finding").text);
	show_line("%s in %s of %s.",
	          totals.findings ? show_count(totals.findings, "finding").text : none,
	          show_count(totals.records.times, "record").text,
	          show_count(totals.records.processes, "process").text);
}

void summary_report(const struct filter *filter)
{
	const struct event *events[FINDINGS_EVENTS_MAX];

	stalls_report();
	for (size_t i = 0; i < findings_event_count; i++)
		events[i] = &findings_events[i];
	qsort(events, findings_event_count, sizeof(*events), gravest_first);
	for (size_t i = 0; i < findings_event_count; i++)
		print_event(events[i], filter_is_narrow(filter));
	print_totals(filter);
	findings_clear();
	totals = (struct totals){};
}
