#include "tools/cushion/log/reader.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define RECORD_START "{\"event\":"
#define PIECE (128 << 10)

/* A file that has no record this far in is something else. */
#define PATIENCE (4 << 20)

static void begin_process(struct process *process, const struct line *start)
{
	static uint64_t serial;
	struct span step = line_get(start, "step");

	process->serial = ++serial;
	process->started = line_time(start);
	process->version = (int)line_number(start, "version", INT_MAX);
	process->pid = (int)line_number(start, "pid", INT_MAX);
	process->rank = (int)line_number(start, "rank", INT_MAX);
	process->ranks = (int)line_number(start, "ranks", INT_MAX);
	span_text(line_get(start, "host"), process->host, sizeof(process->host));
	span_text(line_get(start, "command"), process->command, sizeof(process->command));

	size_t length =
		strlen(span_text(line_get(start, "job"), process->job, sizeof(process->job) - 1));

	if (length && step.length) {
		process->job[length++] = '.';
		span_text(step, process->job + length, sizeof(process->job) - length);
	}
}

static bool take_record(struct reader *reader, const char *text, size_t length)
{
	struct line line;

	if (!line_scan(&line, text, length))
		return false;
	if (span_is(line.event, "start"))
		begin_process(&reader->process, &line);
	if (!reader->visit(&reader->process, &line))
		return false;
	reader->records++;
	return true;
}

/* After a crash, or in logs joined by cat, a whole record can follow part of another. */
static void take_last_record(struct reader *reader, const char *text, size_t length)
{
	const char *end = text + length, *last = text, *next;

	while ((next = memmem(last + 1, end - last - 1, RECORD_START, strlen(RECORD_START))))
		last = next;
	if (last > text)
		take_record(reader, last, end - last);
}

static void take_line(struct reader *reader, const char *text, size_t length)
{
	bool is_blank = !length || (length == 1 && *text == '\r');

	reader->lines++;
	if (!reader->is_in_long_line && (is_blank || take_record(reader, text, length)))
		return;
	reader->is_in_long_line = false;
	if (!reader->damaged++)
		reader->first_damaged = reader->lines;
	if (length)
		take_last_record(reader, text, length);
}

/* Returns how many bytes it is done with. The first `searched` have no line end. */
static size_t take_lines(struct reader *reader, const char *text, size_t searched, size_t length)
{
	size_t used = 0;

	for (const char *end; (end = memchr(text + searched, '\n', length - searched));) {
		take_line(reader, text + used, end - text - used);
		used = searched = end + 1 - text;
	}
	if (length - used <= READER_LINE_MAX)
		return used;
	reader->is_in_long_line = true;
	return length;
}

bool reader_read(struct reader *reader, int file)
{
	static char buffer[READER_LINE_MAX + PIECE];
	size_t kept = 0;

	if (!reader->process.serial)
		begin_process(&reader->process, &(struct line){});
	while (reader->records || reader->offset < PATIENCE) {
		ssize_t added = TEMP_FAILURE_RETRY(read(file, buffer + kept, PIECE));

		if (added < 0)
			return false;
		if (!added)
			break;

		size_t used = take_lines(reader, buffer, kept, kept + added);

		reader->offset += (off_t)used;
		kept += added - used;
		memmove(buffer, buffer + used, kept);
	}
	if ((kept || reader->is_in_long_line) && !reader->is_following)
		take_line(reader, buffer, kept);
	return true;
}
