/*
 * cushion trace: prints a ring as Trace Event JSON, which Perfetto opens.
 *
 * Each thread has a track with an instant for each thing that it queued. With device times, each
 * stream has one with a slice for each thing that ran, and an arrow joins the two.
 */
#include "tools/cushion/ring_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Streams are the threads of a process of their own, whose number no real one has. */
#define GPU_PID(pid) ((json_int_t)(pid) + (1 << 23))
/* About 4 months. Times stay exact to the nanosecond in a double. */
#define TIME_MAX_NS 9e15

static const struct option options[] = {ROSTER_OPTIONS};

static int64_t in_range(double nanoseconds)
{
	return nanoseconds > 0 ? (int64_t)MIN(nanoseconds, TIME_MAX_NS) : 0;
}

static json_t *microseconds(int64_t nanoseconds)
{
	return json_real((double)nanoseconds / 1000);
}

static bool needs_comma;

static void emit(json_t *event)
{
	if (!event)
		return;
	fputs(needs_comma ? ",\n" : "\n", stdout);
	json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(16));
	json_decref(event);
	needs_comma = true;
}

static void emit_title(const char *kind, json_int_t pid, json_int_t tid, const char *title)
{
	emit(json_pack("{ss ss sI sI s{ss}}", "ph", "M", "name", kind, "pid", pid, "tid", tid,
	               "args", "name", title));
}

static json_t *details(const struct history *history, const struct item *item,
                       const struct kernel_name *name)
{
	struct name own = history_name(history, item->entry.name);
	struct name call = history_name(history, item->entry.call);
	char buffers[3][40];
	struct text stream = text_in(buffers[0], sizeof(buffers[0]));
	struct text grid = text_in(buffers[1], sizeof(buffers[1]));
	struct text block = text_in(buffers[2], sizeof(buffers[2]));
	bool is_kernel = item->entry.kind == RING_KERNEL;
	bool has_size = item->entry.kind == RING_COPY && item->entry.detail;

	describe_handle(&stream, item->track);
	describe_grid(&grid, item);
	describe_block(&block, item);
	return json_pack("{so* so* ss* ss* so* so* so* sI ss so* so* sb}", "kernel",
	                 is_kernel ? roster_text(name->full) : nullptr, "symbol",
	                 is_kernel ? roster_text(own.text) : nullptr, "grid",
	                 is_kernel ? grid.data : nullptr, "block", is_kernel ? block.data : nullptr,
	                 "library", roster_text(own.library), "call", roster_text(call.text),
	                 "caller", roster_text(call.library), "gpu", (json_int_t)item->track->gpu,
	                 "stream", stream.data, "sms",
	                 item->track->sms ? json_integer(item->track->sms) : nullptr, "bytes",
	                 has_size ? json_integer((json_int_t)(item->entry.detail & INT64_MAX))
	                          : nullptr,
	                 "finished", item->is_finished);
}

static int64_t queued_at(const struct history *history, const struct item *item)
{
	return in_range(history_seconds(history, item->entry.time) * 1e9);
}

/* Nothing starts before it is queued, and work on an idle stream starts just after. */
static double device_offset(const struct history *history, uint64_t context)
{
	double offset = -INFINITY;

	for (const struct item *item = history->items; item < history->items + history->item_count;
	     item++)
		if (item->entry.is_timed && item->track->context == context)
			offset = MAX(offset, (double)queued_at(history, item) -
			                             (double)item->entry.device_start_ns);
	return offset;
}

static void emit_arrow(const char *phase, json_int_t id, json_int_t pid, json_int_t tid,
                       int64_t time)
{
	emit(json_pack("{ss ss ss ss sI sI sI so}", "ph", phase, "bp", "e", "name", "queued", "cat",
	               "flow", "id", id, "pid", pid, "tid", tid, "ts", microseconds(time)));
}

/* `free_from` is the end of the stream's last slice. Rounding must not make the next overlap it. */
static void emit_item(const struct history *history, const struct item *item, double offset,
                      int64_t *free_from)
{
	json_int_t pid = history->header.pid;
	json_int_t thread = item->track->thread;
	json_int_t stream = item->track->stream;
	int64_t start = MAX(in_range((double)item->entry.device_start_ns + offset), *free_from);
	int64_t duration = in_range(item->entry.device_ms * 1e6);
	struct kernel_name name;

	describe_name(history, item, &name);
	emit(json_pack("{ss ss so ss sI sI so so}", "ph", "i", "s", "t", "name",
	               roster_text(name.brief), "cat", "queue", "pid", pid, "tid", thread, "ts",
	               microseconds(queued_at(history, item)), "args",
	               details(history, item, &name)));
	if (!item->entry.is_timed || item->entry.kind == RING_RECORD)
		return;
	emit(json_pack("{ss so ss sI sI so so so}", "ph", "X", "name", roster_text(name.brief),
	               "cat", describe_kind(item), "pid", GPU_PID(pid), "tid", stream, "ts",
	               microseconds(start), "dur", microseconds(duration), "args",
	               details(history, item, &name)));
	emit_arrow("s", item - history->items, pid, thread, queued_at(history, item));
	emit_arrow("f", item - history->items, GPU_PID(pid), stream, start);
	*free_from = in_range((double)(start + duration + 1));
}

static void emit_stream(const struct history *history, const struct stream *stream)
{
	double offset = device_offset(history, stream->track->context);
	char buffer[DESCRIBE_LINE_MAX];
	struct text title = text_in(buffer, sizeof(buffer));
	int64_t free_from = 0;

	describe_stream(&title, stream);
	emit_title("thread_name", GPU_PID(history->header.pid), stream->track->stream, title.data);
	for (const struct item *item = stream->items; item < stream->end; item++)
		emit_item(history, item, offset, &free_from);
}

int trace_main(int argc, char **argv)
{
	struct policy_flags flags = {};
	struct ring_file ring;

	if (roster_option(argc, argv, options, &flags) != -1)
		return EXIT_USAGE;

	int status = ring_file_open(&ring, argc, argv, &flags, UINT64_MAX);

	if (status)
		return status;

	const struct history *history = ring.history;

	printf("{\"displayTimeUnit\":\"ns\",\"otherData\":{\"started\":%" PRIu64
	       "},\"traceEvents\":[",
	       history->header.started_ns / 1000000000);
	needs_comma = false;
	emit_title("process_name", history->header.pid, 0, "Host");
	emit_title("process_name", GPU_PID(history->header.pid), 0, "GPU");
	EACH_STREAM(stream, history)
		emit_stream(history, stream);
	puts("\n]}");
	if (history->header.capacity != RING_CAPACITY_TRACED)
		complain(
			"the trace shows when work was queued; for device times, run the program with CUSHION_TRACE=on");
	if (history->overwritten)
		complain("the oldest %" PRIu64 " entries are no longer in the ring",
		         history->overwritten);
	ring_file_report_damage(&ring);
	ring_file_close(&ring);
	return finish_output(EXIT_SUCCESS);
}
