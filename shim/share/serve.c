#include "shim/share/serve.h"

#include "shim/driver.h"
#include "shim/helper.h"
#include "shim/share/buffers.h"
#include "shim/share/ipc.h"
#include "shim/share/merge.h"
#include "shim/share/pause.h"
#include "shim/share/peers.h"
#include "shim/share/physical.h"
#include "shim/share/take.h"
#include "shim/share/unshare.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The question's entries are sorted by hash, and each has at most one match. */
struct search {
	struct message *question;
	struct page *matches[DESK_BATCH];
	bool has_hashed;
};

static int by_hash(const void *left, const void *right)
{
	const struct message_entry *one = left;
	const struct message_entry *other = right;

	return (one->hash > other->hash) - (one->hash < other->hash);
}

static bool match(struct page *page, void *argument)
{
	struct search *search = argument;
	struct message_entry *entries = search->question->entries;
	struct message_entry *end = entries + search->question->count;
	struct message_entry *entry =
		page->state == PAGE_HASHED || page->state == PAGE_SHARED
			? bsearch(&(struct message_entry){.hash = page->hash}, entries,
	                          end - entries, sizeof(*entry), by_hash)
			: nullptr;

	while (entry && entry > entries && entry[-1].hash == page->hash)
		entry--;
	for (; entry && entry < end && entry->hash == page->hash; entry++) {
		if (page->born < entry->born) {
			entry->born = page->born;
			search->matches[entry - entries] = page;
			search->has_hashed |= page->state == PAGE_HASHED;
		}
	}
	return false;
}

/* A page that has changed with no write in sight has a writer that cannot be followed. */
static void freeze(struct desk *desk, struct page *const matches[DESK_BATCH])
{
	struct driver_scope scope = driver_enter(desk->context);
	CUresult result = CUDA_SUCCESS;

	for (unsigned i = 0; i < DESK_BATCH && !result; i++)
		if (matches[i])
			result = desk_sum(desk, i, page_address(matches[i]), 0, PAGE_BYTES,
			                  desk->stream);
	result = first_error(result, driver.cuStreamSynchronize(desk->stream));
	for (unsigned i = 0; i < DESK_BATCH && !result; i++) {
		struct page *page = matches[i];

		if (!page)
			continue;
		pthread_mutex_lock(&page->arena->lock);
		if (page->state == PAGE_HASHED && desk_total(desk, i) != page->hash)
			buffers_touch(page->arena, page_address(page), PAGE_BYTES, true);
		if (page->state == PAGE_HASHED)
			physical_freeze(page);
		arena_unlock(page->arena);
	}
	driver_leave(scope);
}

static void offer(struct desk *desk, struct message *question, struct message *answer)
{
	struct search search = {.question = question};

	qsort(question->entries, question->count, sizeof(*question->entries), by_hash);
	arenas_gather(desk, match, &search, nullptr, SIZE_MAX);
	if (search.has_hashed && !(answer->is_busy = pause_begin())) {
		if (!unshare_is_final)
			freeze(desk, search.matches);
		pause_end();
	}
	for (unsigned i = 0; i < question->count && answer->count < DESK_BATCH; i++) {
		if (!search.matches[i] || search.matches[i]->memory.descriptor < 0)
			continue;
		answer->entries[answer->count] = question->entries[i];
		answer->descriptors[answer->count++] = search.matches[i]->memory.descriptor;
	}
}

/* The answer is sent with the lock, which keeps its descriptors open. */
static void answer_locked(int connection, struct message *question)
{
	struct message answer = {.kind = question->kind};

	if (!share_lock_unless_exiting()) {
		close(connection);
		return;
	}
	if (question->kind == MESSAGE_IPC)
		ipc_answer(question, &answer);
	DESKS_FOREACH(desk)
		if (question->kind == MESSAGE_PAGES && desk->is_equipped && !unshare_is_final &&
		    !answer.is_busy &&
		    !strncmp(question->uuid, desk->device->uuid, sizeof(question->uuid)))
			offer(desk, question, &answer);
	peer_answer(connection, &answer);
	if (question->kind == MESSAGE_IPC)
		message_close_descriptors(&answer);
	share_unlock();
}

static void *serve(void *unused)
{
	struct message question;

	for (;;) {
		int connection = peers_accept(&question);

		if (question.kind == MESSAGE_HURRY)
			merge_hurry();
		if (question.kind == MESSAGE_PAGES || question.kind == MESSAGE_IPC)
			answer_locked(connection, &question);
		else
			peer_answer(connection, &(struct message){.kind = question.kind,
			                                          .is_busy = merge_is_hurrying(),
			                                          .taken = take_count});
	}
	return unused;
}

bool serve_start(void)
{
	return helper_start("cushion-serve", serve, nullptr);
}
