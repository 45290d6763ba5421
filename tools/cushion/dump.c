/*
 * cushion dump: prints a process's recent work from its ring, stream by stream.
 */
#include "recorder/stall.h"
#include "tools/cushion/ring_file.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

/* How many entries are shown on either side of a stream's oldest unfinished work. */
#define SHOWN_BEFORE 10
#define SHOWN_AFTER 20
#define TEXT_MAX (128 << 10)

static const struct option options[] = {{"all", no_argument, nullptr, 'a'}, ROSTER_OPTIONS};

static char buffer[TEXT_MAX];

static void print_process(const struct ring_file *ring)
{
	const struct ring_header *header = &ring->history->header;
	struct text trouble = text_in(buffer, sizeof(buffer));
	time_t started = (time_t)(header->started_ns / 1000000000);
	char date[64] = "";

	strftime(date, sizeof(date), "%F %T %Z", localtime(&started));
	printf("Process %u %s. Times are seconds from %s.\n", header->pid,
	       ring->is_live ? "is running" : "has ended", date);
	text_add_printable(&trouble, header->trouble);
	if (trouble.length)
		printf("Reported: %s\n", trouble.data);
}

static void print_state(const struct history *history, const struct stream *stream,
                        const struct stall *stall)
{
	const struct stream *blocker = stream->head ? stall_blocker(history, stream) : nullptr;
	struct text line = text_in(buffer, sizeof(buffer));

	describe_stream(&line, stream);
	if (!stream->head) {
		text_add(&line, ": idle");
	} else if (stream->head->track->answer == RING_FAULTED) {
		text_add(&line, ": faulted");
	} else if (blocker) {
		text_add(&line, ": waits for ");
		describe_stream(&line, blocker);
	} else if (stall->suspect_count) {
		text_add(&line, ": no progress for %.1f s",
		         (double)stream->head->track->stalled_ms / 1000);
	} else {
		text_add(&line, ": busy");
	}
	printf("\nOn %s\n", line.data);
}

/* Without a stall, the last that the ring knows may be a quarter of a second old. */
static const char *state_of(const struct item *item, const struct stall *stall)
{
	for (unsigned i = 0; i < stall->suspect_count; i++)
		if (stall->suspects[i] == item)
			return stall->is_exact && !i ? "STALLED" : "SUSPECT";
	return item->is_finished ? "done" : stall->suspect_count ? "queued" : "pending";
}

static void print_item(const struct history *history, const struct item *item,
                       const struct stall *stall)
{
	struct text line = text_in(buffer, sizeof(buffer));

	describe_fully(&line, history, item);
	if (item->track->sms)
		text_add(&line, ", on %u SMs", item->track->sms);
	if (item->entry.is_timed)
		text_add(&line, ", ran for %.3f ms", item->entry.device_ms);
	if (!item->is_finished && (item - 1 < history->items || item[-1].is_finished ||
	                           item[-1].entry.name != item->entry.name))
		describe_graph_kernels(&line, history, item);
	if (item->entry.follows_gap)
		puts("  (some work was not recorded)");
	printf("  %12.6f  thread %-7u %-7s  %s\n", history_seconds(history, item->entry.time),
	       item->track->thread, state_of(item, stall), line.data);
}

static void print_stream(const struct history *history, const struct stream *stream, bool shows_all)
{
	bool is_stalled = stream->head && stream->head->track->stalled_ms;
	const struct item *middle = stream->head ?: stream->end;
	struct stall stall =
		is_stalled ? stall_examine(history, stream) : (struct stall){.behind = middle};
	long earlier = shows_all ? 0 : MAX(middle - stream->items - SHOWN_BEFORE, 0);
	long later = shows_all ? 0 : MAX(stream->end - stall.behind - SHOWN_AFTER, 0);

	print_state(history, stream, &stall);
	if (earlier)
		printf("  (%ld earlier; --all shows them)\n", earlier);
	for (const struct item *item = stream->items + earlier; item < stream->end - later; item++)
		print_item(history, item, &stall);
	if (later)
		printf("  (%ld later; --all shows them)\n", later);
}

int dump_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	struct ring_file ring;
	bool shows_all = false;

	for (int option; (option = roster_option(argc, argv, options, &flags)) != -1;
	     shows_all = true)
		if (option == '?')
			return EXIT_USAGE;

	int status = ring_file_open(&ring, argc, argv, &flags, UINT64_MAX);

	if (status)
		return status;
	print_process(&ring);
	EACH_STREAM(stream, ring.history)
		print_stream(ring.history, stream, shows_all);
	ring_file_report_damage(&ring);
	ring_file_close(&ring);
	return finish_output(EXIT_SUCCESS);
}
