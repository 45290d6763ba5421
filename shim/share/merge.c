#include "shim/share/merge.h"

#include "shim/driver.h"
#include "shim/helper.h"
#include "shim/share/buffers.h"
#include "shim/share/lessons.h"
#include "shim/share/pause.h"
#include "shim/share/peers.h"
#include "shim/share/report.h"
#include "shim/share/take.h"
#include "shim/share/unshare.h"

#include <stdlib.h>
#include <unistd.h>

#define TICK_NS UINT64_C(100000000)
#define NAP_US 20000
/* It doubles with each of a page's setbacks. */
#define QUIET_TICKS 5U
#define RETRY_TICKS 5
#define REPORT_TICKS 10
#define HEADROOM_BYTES ((size_t)1 << 30)
#define ROOM_WAIT_NS_MAX UINT64_C(60000000000)

static atomic_uint hurries_asked;
static atomic_uint hurries_done;

struct ripeness {
	bool hurries;
	bool claims;
};

/* A page is claimed before it is summed, so that any later write or allocation takes it back. */
static bool is_ripe(struct page *page, void *argument)
{
	const struct ripeness *ripeness = argument;

	if (page->state != PAGE_PRIVATE || page->is_pinned || page->arena->is_closing ||
	    !(page->gpus & gpu_bit(page->arena->shape.desk->device->ordinal)) ||
	    (!ripeness->hurries && arena_clock - page->touched <= QUIET_TICKS << page->setbacks) ||
	    !buffers_fill_with_weights(page))
		return false;
	if (ripeness->claims)
		page->state = PAGE_HASHED;
	return true;
}

static CUresult hash_batch(struct desk *desk, struct page **pages, size_t count)
{
	const size_t shift = sizeof(uint32_t);
	CUresult result = CUDA_SUCCESS;

	for (size_t i = 0; i < count && !result; i++) {
		CUdeviceptr start = page_address(pages[i]);

		result = desk_sum(desk, 2 * i, start, 0, PAGE_BYTES, desk->stream)
		                 ?: desk_sum(desk, 2 * i + 1, start, start + shift,
		                             PAGE_BYTES - shift, desk->stream);
	}
	result = first_error(result, driver.cuStreamSynchronize(desk->stream));
	for (size_t i = 0; i < count; i++) {
		struct page *page = pages[i];

		page->hash = result ? 0 : desk_total(desk, 2 * i);
		page->born = helper_now();
		page->has_asked = false;
		pthread_mutex_lock(&page->arena->lock);
		if (page->state == PAGE_HASHED && (result || !desk_total(desk, 2 * i + 1)))
			page->state = PAGE_BLANK;
		arena_unlock(page->arena);
	}
	return result;
}

static void hash_ripe(struct desk *desk, bool hurries)
{
	struct page *pages[DESK_BATCH];
	struct ripeness ripeness = {hurries, false};
	size_t count;

	if (!arenas_gather(desk, is_ripe, &ripeness, nullptr, 1) || pause_begin())
		return;
	lessons_collect(nullptr);
	ripeness.claims = true;
	while ((count = arenas_gather(desk, is_ripe, &ripeness, pages, DESK_BATCH)) &&
	       !hash_batch(desk, pages, count))
		continue;
	pause_end();
}

/* Returns whether the desk is in use. */
static bool tend(struct desk *desk, bool hurries)
{
	if (!desk->is_equipped || unshare_is_final || !share_lock_unless_exiting())
		return false;

	bool is_equipped = desk->is_equipped;

	if (is_equipped) {
		struct driver_scope scope = driver_enter(desk->context);

		lessons_collect(nullptr);
		hash_ripe(desk, hurries);
		driver_leave(scope);
		if (arena_clock % REPORT_TICKS == 0)
			report_pages(desk);
	}
	share_unlock();
	return is_equipped;
}

static void *run(void *unused)
{
	unsigned next_ask = 0;

	for (uint64_t next_tick = 0;; usleep(NAP_US)) {
		unsigned asked = hurries_asked;
		bool hurries = asked != hurries_done;

		if (helper_now() >= next_tick) {
			next_tick = helper_now() + TICK_NS;
			arena_clock++;
		} else if (!hurries) {
			continue;
		}
		DESKS_FOREACH(desk)
			if (tend(desk, hurries) && (hurries || arena_clock >= next_ask) &&
			    !take_older_copies(desk))
				next_ask = arena_clock + RETRY_TICKS;
		hurries_done = asked;
	}
	return unused;
}

bool merge_start(void)
{
	return helper_start("cushion-merge", run, nullptr);
}

void merge_hurry(void)
{
	hurries_asked++;
}

bool merge_is_hurrying(void)
{
	return hurries_asked != hurries_done;
}

struct progress {
	bool is_busy;
	uint64_t taken;
};

/* Sums over all workers, this one included. One that does not answer is not asked again. */
static struct progress ask_all(struct peer *peers, size_t count, enum message_kind kind)
{
	struct progress progress = {merge_is_hurrying(), take_count};

	for (size_t i = 0; i < count; i++) {
		struct message message = {.kind = kind};

		if (peer_ask(&peers[i], &message)) {
			peers[i] = (struct peer){};
			continue;
		}
		progress.is_busy |= message.is_busy;
		progress.taken += message.taken;
	}
	return progress;
}

/* Returns whether that freed any memory. */
static bool hurry_all(struct peer *peers, size_t count, uint64_t deadline)
{
	uint64_t taken = ask_all(peers, count, MESSAGE_STATUS).taken;

	merge_hurry();
	ask_all(peers, count, MESSAGE_HURRY);
	while (helper_now() < deadline && ask_all(peers, count, MESSAGE_STATUS).is_busy)
		usleep(NAP_US);
	return helper_now() < deadline && ask_all(peers, count, MESSAGE_STATUS).taken != taken;
}

/* Workers that are loading take the room that a round has made, and fill it with more to merge. */
CUresult merge_make_room(CUresult (*attempt)(void *), void *argument)
{
	CUresult result = attempt(argument);
	struct peer *peers = nullptr;
	size_t count = result == CUDA_ERROR_OUT_OF_MEMORY ? peers_list(&peers) : 0;
	uint64_t deadline = count ? helper_now() + ROOM_WAIT_NS_MAX : 0;

	for (bool may_help = count; may_help && result == CUDA_ERROR_OUT_OF_MEMORY;) {
		may_help = hurry_all(peers, count, deadline);
		result = attempt(argument);
	}
	free(peers);
	return result;
}

void merge_keep_headroom(void)
{
	struct peer *peers = nullptr;
	size_t available;
	size_t total;

	if (driver.cuMemGetInfo_v2(&available, &total) || available >= HEADROOM_BYTES)
		return;

	size_t count = peers_list(&peers);

	if (count)
		hurry_all(peers, count, helper_now() + ROOM_WAIT_NS_MAX);
	free(peers);
}
