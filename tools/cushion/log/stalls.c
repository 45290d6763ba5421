#include "tools/cushion/log/stalls.h"

#include "policy/text.h"
#include "tools/cushion/log/show.h"

#include <stdio.h>
#include <sys/param.h>

#define RUNS_MAX 5
#define STALLS_SHOWN 8
#define RANKS_MAX (1 << 17)
#define STALLED_MS_MAX 1e12

struct stall {
	struct process process;
	/* The likelier to be the cause, the lower. */
	enum stall_kind {
		STALL_OWN,
		STALL_WAITING_FOR_PEERS,
		STALL_ENDED,
	} kind;
	bool is_fault;
	double began;
	double reported;
	char key[32];
	char kernel[80];
};

struct run {
	/* From the first start to the last report. */
	double from;
	double until;
	int ranks;
	uint64_t count;
	/* One more than is shown, for the one that is being sorted in. */
	struct stall first[STALLS_SHOWN + 1];
	unsigned char stalled[RANKS_MAX / NBBY];
};

static struct run runs[RUNS_MAX];
/* That of the process being read, if it has a serial. */
static struct stall pending;

static bool is_part_of(const struct stall *stall, const struct run *run)
{
	return run->count && !strcmp(stall->process.job, run->first->process.job) &&
	       stall->process.started <= run->until && stall->reported >= run->from;
}

static struct run *find_run(const struct stall *stall)
{
	struct run *oldest = runs;

	for (struct run *run = runs; run < runs + RUNS_MAX; run++) {
		if (is_part_of(stall, run))
			return run;
		if (run->until < oldest->until)
			oldest = run;
	}
	if (oldest->until > stall->reported)
		return nullptr;
	*oldest = (struct run){.from = stall->process.started};
	return oldest;
}

/* A rank can reach a collective, and wait there, before the peer that it waits for gets stuck. */
static bool comes_before(const struct stall *a, const struct stall *b)
{
	return a->kind != b->kind ? a->kind < b->kind : a->began < b->began;
}

static void add_to_run(const struct stall *stall, struct run *run)
{
	size_t place = MIN(run->count, STALLS_SHOWN);

	for (; place && comes_before(stall, &run->first[place - 1]); place--)
		run->first[place] = run->first[place - 1];
	run->first[place] = *stall;
	run->count++;
	run->from = MIN(run->from, stall->process.started);
	run->until = MAX(run->until, stall->reported);
	run->ranks = MAX(run->ranks, MIN(stall->process.ranks, RANKS_MAX));
	if (stall->process.rank < RANKS_MAX && stall->kind != STALL_ENDED)
		setbit(run->stalled, stall->process.rank);
}

static void finish_process(void)
{
	struct run *run = pending.process.serial ? find_run(&pending) : nullptr;

	if (run)
		add_to_run(&pending, run);
	pending.process.serial = 0;
}

static void begin_stall(const struct process *process, const struct line *line)
{
	double stalled_ms = line_number(line, "stalled_ms", STALLED_MS_MAX);
	struct span kernel = line_get(line, "kernel");

	pending.process = *process;
	pending.kind = span_is(line_get(line, "state"), "collective") ? STALL_WAITING_FOR_PEERS
	                                                              : STALL_OWN;
	pending.is_fault = span_is(line->event, "fault");
	pending.reported = line_time(line);
	pending.began = pending.reported - MAX(stalled_ms, 0) / 1000;
	span_text(line_get(line, "key"), pending.key, sizeof(pending.key));
	span_text(kernel.length ? kernel : line_get(line, "call"), pending.kernel,
	          sizeof(pending.kernel));
}

static bool ends_pending(const struct line *resumed)
{
	char key[sizeof(pending.key)];

	span_text(line_get(resumed, "key"), key, sizeof(key));
	return !pending.is_fault && !strcmp(key, pending.key);
}

void stalls_add(const struct process *process, const struct line *line)
{
	if (process->serial != pending.process.serial)
		finish_process();
	if (process->rank < 0 || process->ranks == 1)
		return;

	bool is_stalled = pending.process.serial && pending.kind != STALL_ENDED;

	if (!is_stalled && (span_is(line->event, "hang") || span_is(line->event, "fault")))
		begin_stall(process, line);
	else if (is_stalled && span_is(line->event, "resumed") && ends_pending(line))
		pending.kind = STALL_ENDED;
}

static void print_stall(const struct stall *stall, const struct stall *first)
{
	static const char *const verbs[] = {
		[STALL_OWN] = "hung",
		[STALL_WAITING_FOR_PEERS] = "waited for peers",
		[STALL_ENDED] = "paused, and went on,",
	};

	show_line("  %+9.3f s  rank %d, pid %d on %s: %s in %s", stall->began - first->began,
	          stall->process.rank, stall->process.pid, stall->process.host,
	          stall->is_fault ? "faulted" : verbs[stall->kind],
	          stall->kernel[0] ? stall->kernel : "unnamed work");
}

static void print_other_ranks(const struct run *run)
{
	char buffer[200];
	struct text list = text_in(buffer, sizeof(buffer));

	for (int first = 0, end = 1; first < run->ranks; first = end++) {
		if (isset(run->stalled, first))
			continue;
		while (end < run->ranks && isclr(run->stalled, end))
			end++;
		text_add(&list, "%s%d", list.length ? ", " : "", first);
		if (end - first > 1)
			text_add(&list, "-%d", end - 1);
	}
	if (list.length)
		show_line(
			"  Look first at the ranks that logged no stall, and may have died or be stuck on the CPU: %s%s",
			buffer, list.cut ? ", ..." : "");
}

static void print_run(const struct run *run)
{
	const struct stall *first = run->first;

	show_line("%s%s: rank %d %s first, at %s", first->process.job[0] ? "Job " : "A job",
	          first->process.job, first->process.rank, first->is_fault ? "faulted" : "stalled",
	          show_time(first->began).text);
	for (size_t i = 0; i < MIN(run->count, STALLS_SHOWN); i++)
		print_stall(&run->first[i], first);
	if (run->count > STALLS_SHOWN)
		show_line("  and %s", show_count(run->count - STALLS_SHOWN, "more rank").text);
	if (first->kind == STALL_WAITING_FOR_PEERS)
		print_other_ranks(run);
	putchar('\n');
}

void stalls_report(void)
{
	finish_process();
	for (int turn = 0; turn < RUNS_MAX; turn++) {
		struct run *latest = runs;

		for (struct run *run = runs; run < runs + RUNS_MAX; run++)
			if (run->count && (!latest->count || run->until > latest->until))
				latest = run;
		if (latest->count)
			print_run(latest);
		latest->count = 0;
		latest->until = 0;
	}
}
