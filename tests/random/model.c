#include "tests/random/model.h"
#include "tests/sim/sim.h"

/* Enough that an unused cell is always left. */
#define CELLS (2 * STEPS_MAX + 1)
#define RECENT_CHOICES 3

static struct cell cells[2][CELLS];
static struct works known;

/* On the simulator, the kernels that each step launched. */
static struct {
	unsigned first, end;
} launches[STEPS_MAX];

static bool has(struct works works, unsigned step)
{
	return works.bits[step / 64] >> (step % 64) & 1;
}

static struct works join(struct works first, struct works second)
{
	for (unsigned i = 0; i < STEPS_MAX / 64; i++)
		first.bits[i] |= second.bits[i];
	return first;
}

void model_start(void)
{
	size_t size = CELLS * sizeof(uint32_t);
	CUdeviceptr starts[] = {gpu_alloc(size), gpu_address(gpu_alloc_host(size))};

	for (unsigned bank = 0; bank < 2; bank++)
		for (unsigned i = 0; i < CELLS; i++)
			cells[bank][i] = (struct cell){starts[bank] + i * sizeof(uint32_t), 0, -1};
}

static void expect_value(const struct cell *cell, uint32_t value)
{
	if (value != cell->expected)
		FAIL("the cell last used by step %d holds %#x, not %#x", cell->last, value,
		     cell->expected);
}

void model_finish(void)
{
	uint32_t values[CELLS];

	for (unsigned bank = 0; bank < 2; bank++) {
		CHECK(cuMemcpy(gpu_address(values), cells[bank][0].address, sizeof(values)));
		for (unsigned i = 0; i < CELLS; i++)
			expect_value(&cells[bank][i], values[i]);
	}
}

static bool is_blocking(const struct stream *stream)
{
	return stream->kind == PER_THREAD || stream->kind == BLOCKING;
}

struct works model_covered(const struct stream *stream)
{
	struct works own = stream->done_before_next;

	return stream->kind == LEGACY ? join(own, stream->context->blocking) : own;
}

struct works model_before(const struct stream *stream)
{
	struct works before = join(model_covered(stream), known);

	return is_blocking(stream) ? join(before, stream->context->legacy.done_before_next)
	                           : before;
}

struct works model_mark(struct stream *stream, struct works waited)
{
	struct works end = join(model_before(stream), waited);

	stream->done_before_next = end;
	if (is_blocking(stream))
		stream->context->blocking = join(stream->context->blocking, end);
	return end;
}

static void expect_ordered(unsigned earlier, unsigned later)
{
	for (unsigned i = launches[earlier].first; i < launches[earlier].end; i++)
		for (unsigned j = launches[later].first; j < launches[later].end; j++)
			if (!sim_happens_before(sim_launch_at(i), sim_launch_at(j)))
				FAIL("step %u is not ordered before step %u", earlier, later);
}

void model_work(struct stream *stream, unsigned step, unsigned first_launch)
{
	struct works before = model_before(stream), own = {};

	launches[step].first = first_launch;
	launches[step].end = test_on_simulator() ? sim_launch_count() : first_launch;
	for (unsigned earlier = 0; earlier < step; earlier++)
		if (has(before, earlier) && !has(known, earlier))
			expect_ordered(earlier, step);
	own.bits[step / 64] = UINT64_C(1) << (step % 64);
	stream->context->all = join(stream->context->all, model_mark(stream, own));
}

void model_waited(struct works works)
{
	for (unsigned step = 0; step < STEPS_MAX; step++) {
		if (!has(works, step) || has(known, step))
			continue;
		for (unsigned i = launches[step].first; i < launches[step].end; i++)
			if (!sim_finished(sim_launch_at(i)))
				FAIL("the wait returned before step %u had finished", step);
	}
	known = join(known, works);
	for (const struct cell *cell = cells[PINNED_CELLS]; cell->last >= 0; cell++)
		if (has(known, cell->last))
			expect_value(cell, *(volatile uint32_t *)cell->address);
}

bool model_may_use(const struct stream *stream, const struct cell *cell)
{
	return cell->last < 0 || has(model_before(stream), cell->last);
}

struct cell *model_cell(const struct stream *stream, enum bank bank, unsigned choice,
                        const struct cell *except)
{
	struct works before = model_before(stream);
	struct cell *chosen = nullptr, *cell;
	int limit = STEPS_MAX;

	/* The most recent work is the likeliest to be running still. */
	for (unsigned round = 0; round <= choice % RECENT_CHOICES; round++) {
		struct cell *latest = nullptr;

		for (cell = cells[bank]; cell->last >= 0; cell++)
			if (cell != except && cell->last < limit && has(before, cell->last) &&
			    (!latest || cell->last > latest->last))
				latest = cell;
		if (latest)
			limit = (chosen = latest)->last;
	}
	return chosen ? chosen : cell;
}
