#include "shim/share/kernels.h"

#include "shim/launch/launch.h"
#include "shim/share/buffers.h"
#include "shim/share/call.h"
#include "shim/share/layer.h"
#include "shim/share/lessons.h"
#include "shim/share/unshare.h"

#include <sys/param.h>

struct scan {
	const struct kernel_layout *layout;
	struct habits *habits;
	struct launch_arguments arguments;
	/* The launch can be queued again at any time, by a graph. */
	bool pins;

	struct sighting sighting;
	bool must_wait;
};

/* False if the launch's writes cannot be followed. */
static bool scan_open(struct scan *scan, const struct launch *launch, bool pins)
{
	struct kernel *kernel = kernel_of(launch->kernel);

	scan->pins = pins;
	scan->arguments = launch_arguments(launch);
	scan->layout = kernel ? kernel_layout(kernel) : nullptr;
	scan->habits =
		scan->layout ? kernel->habits ?: lessons_habits(kernel, scan->layout) : nullptr;
	return scan->habits && !kernel->is_collective;
}

static void sight(struct sighting *sighting, const struct buffer *buffer, unsigned word)
{
	unsigned index = 0;

	while (index < sighting->buffer_count && sighting->buffers[index].start != buffer->start)
		index++;
	if (index == SIGHTING_BUFFERS_MAX || sighting->word_count == SIGHTING_WORDS_MAX)
		return;
	if (index == sighting->buffer_count)
		sighting->buffers[sighting->buffer_count++] = *buffer;
	sighting->words[sighting->word_count].word = word;
	sighting->words[sighting->word_count++].buffer = index;
}

static enum verdict verdict_of(const struct scan *scan, unsigned word)
{
	return load_relaxed(&scan->habits->verdicts[word]);
}

static bool is_trusted(const struct scan *scan, unsigned word)
{
	enum verdict verdict = verdict_of(scan, word);

	return verdict == VERDICT_READS || (verdict == VERDICT_READS_NEW && scan->pins);
}

/*
 * Calls `visit` for each word that points into a buffer, with the lock of its arena. A word that
 * points into a gap may be stale, or may be in use although its tensor was freed.
 */
static inline void each_buffer(struct scan *scan, void (*visit)(struct scan *, struct arena *,
                                                                struct buffer *, unsigned word))
{
	for (unsigned i = 0; i < scan->layout->count; i++) {
		CUdeviceptr address = launch_word(&scan->arguments, &scan->layout->words[i]);
		struct arena *arena = arena_near(address) ? arena_lock_at(address) : nullptr;

		if (!arena)
			continue;

		struct buffer *buffer = buffers_find(arena, address);

		if (buffer)
			visit(scan, arena, buffer, i);
		else if (!is_trusted(scan, i))
			buffers_touch_at(arena, address, scan->pins);
		arena_unlock(arena);
	}
}

static enum question question_of(const struct scan *scan, const struct buffer *buffer,
                                 unsigned word)
{
	enum verdict verdict = verdict_of(scan, word);

	if (buffer->origin != BUFFER_LOADED || verdict == VERDICT_WRITES)
		return QUESTION_NONE;
	if (verdict != VERDICT_READS && sighting_is_old(&scan->sighting, buffer))
		return QUESTION_OF_OLD;
	return verdict == VERDICT_UNKNOWN ? QUESTION_OF_NEW : QUESTION_OF_TRUST;
}

static void touch(struct scan *scan, struct arena *arena, struct buffer *buffer, unsigned word)
{
	enum question question = question_of(scan, buffer, word);

	sight(&scan->sighting, buffer, word);
	scan->sighting.question = MAX(scan->sighting.question, question);
	if (!is_trusted(scan, word))
		buffers_touch(arena, buffer->start, buffer->size, scan->pins);
}

/* Once the launch is certain, and the number of its buffers is known. */
static void set_origins(const struct scan *scan)
{
	const struct sighting *sighting = &scan->sighting;
	enum buffer_origin origin =
		sighting_computes(sighting, scan->habits) ? BUFFER_COMPUTED : BUFFER_LOADED;

	for (unsigned i = 0; i < sighting->word_count; i++) {
		const struct buffer *seen = &sighting->buffers[sighting->words[i].buffer];
		enum verdict verdict = verdict_of(scan, sighting->words[i].word);
		bool changes = seen->origin == BUFFER_EMPTY
		                       ? verdict == VERDICT_UNKNOWN || verdict == VERDICT_WRITES
		                       : seen->origin < origin && verdict == VERDICT_WRITES;
		struct arena *arena = changes ? arena_lock_at(seen->start) : nullptr;

		if (!arena)
			continue;

		struct buffer *buffer = buffers_find(arena, seen->start);

		if (buffer)
			buffer->origin = origin;
		arena_unlock(arena);
	}
}

static void find_shared(struct scan *scan, struct arena *arena, struct buffer *buffer,
                        unsigned word)
{
	scan->must_wait |= verdict_of(scan, word) < VERDICT_READS &&
	                   buffer->origin == BUFFER_LOADED &&
	                   (scan->pins || buffers_is_shared(arena, buffer));
}

/* A lesson that is under way may spare pages from being copied or pinned. */
SLOW_PATH static void await_lesson(struct scan *scan)
{
	scan->must_wait = false;
	each_buffer(scan, find_shared);
	if (scan->must_wait)
		lessons_collect(scan->habits);
}

static void note_writes(struct scan *scan)
{
	if (unlikely(load_relaxed(&scan->habits->watched)))
		await_lesson(scan);
	scan->sighting.question = QUESTION_NONE;
	scan->sighting.time = load_relaxed(&arena_clock);
	scan->sighting.buffer_count = scan->sighting.word_count = 0;
	each_buffer(scan, touch);
}

/* A handle that is no kernel has no layout either, but the driver will refuse it. */
SLOW_PATH static void stop_following(const struct launch *launch)
{
	struct kernel *kernel = kernel_of(launch->kernel);

	if (kernel && kernel->is_collective)
		unshare_forever("NCCL writes through pointers that its launches do not show");
	else if (kernel ? *kernel->symbol : !!launch->kernel)
		unshare_forever("the driver does not describe a kernel's parameters");
}

void kernels_note_node(CUfunction kernel, void **params, void **extra)
{
	struct launch launch = {.kernel = kernel, .params = params, .extra = extra};
	struct scan scan;

	if (scan_open(&scan, &launch, true))
		note_writes(&scan);
	else
		stop_following(&launch);
}

/* Launches that teach nothing are watched ever more rarely. */
static bool is_due(struct habits *habits, enum question question)
{
	unsigned chances =
		question && !(habits->watched & 1U << question) ? ++habits->chances[question] : 0;

	return chances && !(chances & (chances - 1));
}

static CUresult submit(const struct launch *launch)
{
	CUstream stream = launch->config.hStream;
	struct share_call call = SHARE_QUEUED(stream);
	struct lesson *lesson = nullptr;
	struct scan scan;
	bool is_followed = scan_open(&scan, launch, !call.runs_now);

	call.kernel = launch->kernel;
	while (call_prepare(&call)) {
		if (is_followed)
			note_writes(&scan);
		else
			stop_following(launch);
	}
	if (call.result)
		return call.result;
	if (is_followed) {
		set_origins(&scan);
		if (call.runs_now && is_due(scan.habits, scan.sighting.question))
			lesson = lesson_begin(scan.habits, &scan.sighting, stream);
	}

	CUresult result = launch_send_through(&driver_real, launch, stream);

	if (lesson)
		lesson_end(lesson, stream, result);
	return call_end(&call, result);
}

static CUresult layer_cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                     unsigned grid_z, unsigned block_x, unsigned block_y,
                                     unsigned block_z, unsigned shared, CUstream stream,
                                     void **params, void **extra)
{
	return submit(&(struct launch){
		{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, nullptr, 0},
		kernel,
		params,
		extra,
		LAUNCH_PLAIN});
}

static CUresult layer_cuLaunchCooperativeKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                                unsigned block_z, unsigned shared, CUstream stream,
                                                void **params)
{
	return submit(&(struct launch){
		{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, nullptr, 0},
		kernel,
		params,
		nullptr,
		LAUNCH_COOPERATIVE});
}

static CUresult layer_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel,
                                       void **params, void **extra)
{
	if (!config)
		return driver_real.cuLaunchKernelEx(config, kernel, params, extra);
	return submit(&(struct launch){*config, kernel, params, extra, LAUNCH_EXTENDED});
}

/* What the graph writes was pinned when it was captured or built. */
static CUresult layer_cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
	struct share_call call = SHARE_QUEUED(stream);

	while (call_prepare(&call))
		continue;
	if (call.result)
		return call.result;

	CUresult result = driver_real.cuGraphLaunch(graph, stream);

	if (!result && call.runs_now)
		pause_join(stream);
	return call_end(&call, result);
}

void kernels_layer(void)
{
	LAYER(cuLaunchKernel);
	LAYER(cuLaunchCooperativeKernel);
	LAYER(cuLaunchKernelEx);
	LAYER(cuGraphLaunch);
}
