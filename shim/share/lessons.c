#include "shim/share/lessons.h"

#include "shim/driver.h"
#include "shim/helper.h"
#include "shim/lanes/hold.h"
#include "shim/share/buffers.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_SUM (2 * DESK_BATCH)
#define SUMS_PER_LESSON (2 * SIGHTING_BUFFERS_MAX)
#define LESSONS_MAX ((DESK_SUMS - FIRST_SUM) / SUMS_PER_LESSON)
#define WAIT_NS_MAX UINT64_C(500000000)

struct lesson {
	/* Null while the record is spare. */
	struct desk *desk;
	/* Null if there is nothing to learn after all. */
	struct habits *habits;
	CUevent event;
	struct sighting sighting;
};

static struct lesson lessons[LESSONS_MAX];
static unsigned lesson_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct habits *lessons_habits(struct kernel *kernel, const struct kernel_layout *layout)
{
	struct habits *habits = calloc(1, sizeof(*habits) + layout->count);
	struct habits *none = nullptr;

	if (!habits)
		return nullptr;
	habits->converts =
		strstr(kernel->symbol, "elementwise") || strstr(kernel->symbol, "CatArray");
	/* PyTorch's optimizers. With a learning rate of 0 they change only their own state. */
	if (strstr(kernel->symbol, "multi_tensor_apply"))
		for (unsigned i = 0; i < layout->count; i++)
			habits->verdicts[i] = VERDICT_WRITES;
	if (!atomic_compare_exchange_strong(&kernel->habits, &none, habits))
		free(habits);
	return kernel->habits;
}

static unsigned sum_index(const struct lesson *lesson, unsigned buffer, bool is_after)
{
	return FIRST_SUM + (lesson - lessons) * SUMS_PER_LESSON + 2 * buffer + is_after;
}

static CUresult sum_all(struct lesson *lesson, bool is_after, CUstream stream)
{
	const struct buffer *buffers = lesson->sighting.buffers;
	CUresult result = CUDA_SUCCESS;

	for (unsigned i = 0; i < lesson->sighting.buffer_count && !result; i++)
		result = desk_sum(lesson->desk, sum_index(lesson, i, is_after), buffers[i].start, 0,
		                  buffers[i].size, stream);
	return result;
}

/* The buffer if it still exists in the desk's context, with *arena locked; else null. */
static struct buffer *lock_buffer(const struct desk *desk, const struct buffer *seen,
                                  struct arena **arena)
{
	if (!(*arena = arena_lock_at(seen->start)))
		return nullptr;

	struct buffer *buffer = buffers_find(*arena, seen->start);

	if (buffer && buffer->serial == seen->serial && (*arena)->shape.desk == desk &&
	    !(*arena)->is_closing)
		return buffer;
	arena_unlock(*arena);
	return nullptr;
}

/* A stale word may point to memory that another thread is freeing, or that is on another GPU. */
static bool can_be_summed(const struct desk *desk, const struct sighting *sighting)
{
	struct arena *arena;

	for (unsigned i = 0; i < sighting->buffer_count; i++) {
		if (!lock_buffer(desk, &sighting->buffers[i], &arena))
			return false;
		arena_unlock(arena);
	}
	return true;
}

struct lesson *lesson_begin(struct habits *habits, const struct sighting *sighting, CUstream stream)
{
	struct desk *desk = desk_current();
	struct lesson *lesson = lessons;

	pthread_mutex_lock(&lock);
	while (lesson < lessons + LESSONS_MAX && lesson->desk)
		lesson++;
	if (!desk || !desk->is_equipped || lesson == lessons + LESSONS_MAX ||
	    habits->watched & 1U << sighting->question || !can_be_summed(desk, sighting) ||
	    driver.cuEventCreate(&lesson->event, CU_EVENT_DISABLE_TIMING)) {
		pthread_mutex_unlock(&lock);
		return nullptr;
	}
	lesson->desk = desk;
	lesson->sighting = *sighting;
	lesson->habits = sum_all(lesson, false, stream) ? nullptr : habits;
	lesson_count++;
	return lesson;
}

void lesson_end(struct lesson *lesson, CUstream stream, CUresult result)
{
	result = result ?: sum_all(lesson, true, stream);
	if (first_error(driver.cuEventRecord(lesson->event, stream), result))
		lesson->habits = nullptr;
	if (lesson->habits)
		lesson->habits->watched |= 1U << lesson->sighting.question;
	pthread_mutex_unlock(&lock);
}

static uint64_t total(const struct lesson *lesson, unsigned buffer, bool is_after)
{
	return desk_total(lesson->desk, sum_index(lesson, buffer, is_after));
}

static bool has_changed(const struct lesson *lesson, unsigned buffer)
{
	return total(lesson, buffer, false) != total(lesson, buffer, true);
}

/* Zeros may be a lock or a counter, which the kernel writes and then clears again. */
static bool is_evidence(const struct lesson *lesson, unsigned index)
{
	return lesson->sighting.buffers[index].origin == BUFFER_LOADED &&
	       total(lesson, index, false);
}

static atomic_uchar *verdict_on(const struct lesson *lesson, unsigned index)
{
	return &lesson->habits->verdicts[lesson->sighting.words[index].word];
}

/* A word is to blame for a change unless another that points there is not trusted either. */
static bool is_culprit(const struct lesson *lesson, unsigned index)
{
	const struct sighting *sighting = &lesson->sighting;

	for (unsigned i = 0; i < sighting->word_count; i++) {
		enum verdict verdict = *verdict_on(lesson, i);

		if (i != index && sighting->words[i].buffer == sighting->words[index].buffer &&
		    (verdict == VERDICT_UNKNOWN || verdict == VERDICT_WRITES))
			return false;
	}
	return has_changed(lesson, sighting->words[index].buffer);
}

/* Returns whether any buffer changed. */
static bool mark_outputs(const struct lesson *lesson)
{
	const struct sighting *sighting = &lesson->sighting;
	bool has_output = false;
	struct arena *arena;
	struct buffer *buffer;

	for (unsigned i = 0; i < sighting->buffer_count; i++) {
		if (!has_changed(lesson, i))
			continue;
		has_output = true;
		if (sighting_computes(sighting, lesson->habits) &&
		    (buffer = lock_buffer(lesson->desk, &sighting->buffers[i], &arena))) {
			buffer->origin = BUFFER_COMPUTED;
			arena_unlock(arena);
		}
	}
	return has_output;
}

/* A request that is repeated may write what its new tensor's memory held already. */
static bool fills_new_buffer(const struct lesson *lesson)
{
	const struct sighting *sighting = &lesson->sighting;

	for (unsigned i = 0; i < sighting->word_count; i++)
		if (*verdict_on(lesson, i) == VERDICT_WRITES &&
		    sighting->buffers[sighting->words[i].buffer].origin == BUFFER_EMPTY)
			return true;
	return false;
}

static enum verdict judge(const struct lesson *lesson, unsigned index)
{
	const struct sighting *sighting = &lesson->sighting;
	unsigned buffer = sighting->words[index].buffer;

	if (is_culprit(lesson, index))
		return VERDICT_WRITES;
	if (has_changed(lesson, buffer) || !is_evidence(lesson, buffer))
		return VERDICT_UNKNOWN;
	return sighting_is_old(sighting, &sighting->buffers[buffer]) ? VERDICT_READS
	                                                             : VERDICT_READS_NEW;
}

/* A verdict only ever gives way to a later one in the enum. */
static void draw_verdicts(const struct lesson *lesson)
{
	const struct sighting *sighting = &lesson->sighting;
	enum verdict drawn[SIGHTING_WORDS_MAX];

	if (!mark_outputs(lesson) && !fills_new_buffer(lesson))
		return;
	for (unsigned i = 0; i < sighting->word_count; i++)
		drawn[i] = judge(lesson, i);
	for (unsigned i = 0; i < sighting->word_count; i++) {
		if (drawn[i] <= *verdict_on(lesson, i))
			continue;
		*verdict_on(lesson, i) = drawn[i];
		/* Its next launch may bring up other words. */
		lesson->habits->chances[sighting->question] = 0;
	}
}

static void finish(struct lesson *lesson)
{
	if (lesson->habits)
		lesson->habits->watched &= ~(1U << lesson->sighting.question);
	driver.cuEventDestroy_v2(lesson->event);
	lesson->desk = nullptr;
	lesson_count--;
}

static void collect_finished(void)
{
	struct driver_scope scope = driver_enter(nullptr);

	pthread_mutex_lock(&lock);
	for (struct lesson *lesson = lessons; lesson_count && lesson < lessons + LESSONS_MAX;
	     lesson++) {
		CUresult result = lesson->desk ? desk_poll(lesson->event) : CUDA_ERROR_NOT_READY;

		if (!result && lesson->habits)
			draw_verdicts(lesson);
		if (result != CUDA_ERROR_NOT_READY)
			finish(lesson);
	}
	pthread_mutex_unlock(&lock);
	driver_leave(scope);
}

void lessons_collect(const struct habits *awaited)
{
	uint64_t deadline = helper_now() + WAIT_NS_MAX;
	unsigned attempts = 0;

	collect_finished();
	while (awaited && awaited->watched && helper_now() < deadline) {
		hold_pause(&attempts);
		collect_finished();
	}
}

bool lessons_settle(void)
{
	pthread_mutex_lock(&lock);

	bool has_any = lesson_count;

	pthread_mutex_unlock(&lock);
	return has_any;
}

void lessons_forget_desk(const struct desk *desk)
{
	pthread_mutex_lock(&lock);
	for (unsigned i = 0; i < LESSONS_MAX; i++)
		if (lessons[i].desk == desk)
			finish(&lessons[i]);
	pthread_mutex_unlock(&lock);
}

void lessons_forget(struct habits *habits)
{
	if (!habits)
		return;
	pthread_mutex_lock(&lock);
	for (unsigned i = 0; i < LESSONS_MAX; i++)
		if (lessons[i].habits == habits)
			lessons[i].habits = nullptr;
	pthread_mutex_unlock(&lock);
	free(habits);
}
