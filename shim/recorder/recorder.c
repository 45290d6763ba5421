/* Adds entries. This is on the path of every launch. */
#include "shim/recorder/recorder.h"

#include "shim/lanes/capture.h"
#include "shim/launch/launch.h"
#include "shim/rebind/rebind.h"
#include "shim/recorder/clock.h"
#include "shim/recorder/fault.h"
#include "shim/recorder/graphs.h"
#include "shim/recorder/markers.h"
#include "shim/recorder/timing.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* The owner is its only writer. */
static inline uint64_t next_index(const struct track *track)
{
	return load_relaxed(&track->shared->head);
}

static ALWAYS_INLINE struct track *track_with_room(const struct lane_op *op)
{
	struct track *track = capture_is_on(op->stream) ? nullptr : track_of(op);

	if (!track || likely(next_index(track) - track->recycled <= track->mask) ||
	    markers_make_room(track))
		return track;
	/* The oldest entries are the ones that matter. */
	track->follows_gap = true;
	return nullptr;
}

/* A marker on each side names an entry exactly, whatever the thread can afford. */
static inline bool gets_own_markers(struct subject *subject, const struct subject *call)
{
	unsigned char first_runs = load_relaxed(&subject->first_runs);

	if (unlikely(first_runs))
		store_relaxed(&subject->first_runs, first_runs - 1);
	return unlikely(first_runs || subject->is_risky || (call && call->is_risky));
}

static ALWAYS_INLINE struct track *add(struct track *track, struct subject *subject,
                                       struct ring_entry entry)
{
	const struct subject *call = rebind_frame ? subject_of_library_call() : nullptr;
	uint64_t index = next_index(track);

	entry.time = clock_ticks();
	entry.name = subject->name;
	entry.call = call ? call->name : 0;
	entry.follows_gap = track->follows_gap;
	*track_entry(track, index) = entry;
	track->follows_gap = false;
	if (entry.kind == RING_RECORD && !track->is_traced) {
		track->wants_marker = index - track->unmarked >= MARKERS_GAP_MAX - 1;
	} else if (gets_own_markers(subject, call)) {
		markers_close_tail(track);
		track->wants_marker = true;
	} else {
		track->wants_marker = markers_are_due(track, index, entry.time);
	}
	if (unlikely(track->is_traced))
		timing_start(track, index);
	atomic_store_explicit(&track->shared->head, index + 1, memory_order_release);
	return track;
}

static inline void keep_pointers(struct track *track, const struct kernel *kernel,
                                 const struct launch *launch)
{
	CUdeviceptr *kept = track->pointers[next_index(track) % RING_CAPACITY];
	struct launch_arguments arguments = {.params = launch->params};
	unsigned count = kernel->subject.pointer_count;

	if (unlikely(!launch->params))
		arguments = launch_arguments(launch);
	for (unsigned i = 0; i < count; i++)
		kept[i] = launch_word(&arguments, &kernel->subject.pointers[i]);
}

struct track *recorder_begin_kernel(const struct lane_op *op, const struct launch *launch)
{
	const CUlaunchConfig *config = &launch->config;
	struct track *track = track_with_room(op);
	struct kernel *kernel = track ? kernel_of(launch->kernel) : nullptr;

	if (unlikely(!kernel))
		return nullptr;
	if (!subject_is_known(&kernel->subject))
		subject_learn_kernel(kernel, launch);
	keep_pointers(track, kernel, launch);
	return add(track, &kernel->subject,
	           (struct ring_entry){
			   .kind = RING_KERNEL,
			   .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
			   .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
			   .pointer_count = kernel->subject.pointer_count,
			   .whole_count = kernel->subject.whole_count,
		   });
}

struct track *recorder_begin_call(const struct lane_op *op, enum ring_kind kind,
                                  struct subject *function, uint64_t detail)
{
	struct track *track = track_with_room(op);

	if (!track)
		return nullptr;
	if (!subject_is_known(function))
		subject_learn_function(function);
	return add(track, function, (struct ring_entry){.kind = kind, .detail = detail});
}

struct track *recorder_begin_graph(const struct lane_op *op, CUgraphExec graph)
{
	return recorder_begin_call(op, RING_GRAPH, subject_of_graph(graph), (uintptr_t)graph);
}

/* Under CUDA_LAUNCH_BLOCKING, the call that reports a fault is the one that caused it. */
static SLOW_PATH void take_back(struct track *track, CUresult error)
{
	uint64_t index = next_index(track) - 1;

	if (fault_is_sticky(error) && !fault_was_seen()) {
		track->queued = index + 1;
		return;
	}
	track->follows_gap = track_entry(track, index)->follows_gap;
	track->shared->head = index;
	timing_drop_start(track, index);
}

CUresult recorder_end(struct track *track, CUresult result)
{
	if (unlikely(!track))
		return result;
	if (unlikely(result)) {
		take_back(track, result);
		return result;
	}
	atomic_store_explicit(&track->queued, next_index(track), memory_order_release);
	this_thread->unwaited[track->slot / 64] |= 1ULL << track->slot % 64;
	if (unlikely(track->wants_marker))
		markers_add(track);
	return result;
}
