#include "shim/share/take.h"

#include "shim/driver.h"
#include "shim/share/buffers.h"
#include "shim/share/descriptors.h"
#include "shim/share/pause.h"
#include "shim/share/peers.h"
#include "shim/share/physical.h"
#include "shim/share/unshare.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SAMPLE_PAGES 4

/* A page, named in a way that outlasts the share lock. */
struct wish {
	CUdeviceptr address;
	uint64_t hash;
	uint64_t born;
};

/* Another worker's page, mapped among the desk's spare addresses. */
struct offer {
	struct wish *wish;
	uint64_t born;
	struct memory memory;
};

atomic_ullong take_count;

static bool is_on_offer(const struct page *page)
{
	return page->state == PAGE_HASHED || page->state == PAGE_SHARED;
}

static bool is_unasked(struct page *page, void *)
{
	return is_on_offer(page) && !page->has_asked;
}

/* The caller frees the list. */
static size_t list_wishes(const struct desk *desk, struct wish **wishes)
{
	size_t count = arenas_gather(desk, is_unasked, nullptr, nullptr, SIZE_MAX);
	struct page **pages = count ? calloc(count, sizeof(struct page *)) : nullptr;

	*wishes = pages ? calloc(count, sizeof(**wishes)) : nullptr;
	count = *wishes ? arenas_gather(desk, is_unasked, nullptr, pages, count) : 0;
	for (size_t i = 0; i < count; i++)
		(*wishes)[i] =
			(struct wish){page_address(pages[i]), pages[i]->hash, pages[i]->born};
	free((void *)pages);
	return count;
}

/* Null if it has been freed or hashed again since. */
static struct page *page_of(const struct wish *wish)
{
	struct page *page = arena_page_at(wish->address);

	return page && page->born == wish->born ? page : nullptr;
}

static bool map_offer(const struct desk *desk, struct offer *offer, size_t place)
{
	return offer->memory.descriptor >= 0 && page_of(offer->wish) &&
	       !physical_import(&offer->memory) &&
	       !physical_map_all(desk->spare + place * PAGE_BYTES, &offer->memory, 1);
}

static CUresult compare(struct desk *desk, const struct offer *offers, size_t count)
{
	CUresult result = physical_allow(desk->spare, count * PAGE_BYTES,
	                                 gpu_bit(desk->device->ordinal), false);

	for (size_t i = 0; i < count && !result; i++)
		result = desk_sum(desk, i, offers[i].wish->address, desk->spare + i * PAGE_BYTES,
		                  PAGE_BYTES, desk->stream);
	return first_error(result, driver.cuStreamSynchronize(desk->stream));
}

/* If the bytes differ, then most likely this page has a writer that cannot be followed. */
static bool accept_offer(const struct offer *offer, bool is_equal)
{
	struct page *page = page_of(offer->wish);

	if (!page)
		return false;
	pthread_mutex_lock(&page->arena->lock);
	if (!is_equal && page->state == PAGE_HASHED)
		buffers_touch(page->arena, offer->wish->address, PAGE_BYTES, true);

	bool is_taken = is_equal && is_on_offer(page) && !physical_replace(page, offer->memory);

	arena_unlock(page->arena);
	if (is_taken)
		page->born = offer->wish->born = offer->born;
	take_count += is_taken;
	return is_taken;
}

/* With the share lock. It takes over the offers' descriptors. */
static bool take_offers(struct desk *desk, struct offer *offers, size_t offer_count)
{
	struct driver_scope scope = driver_enter(desk->context);
	size_t count = 0;

	for (size_t i = 0; i < offer_count; i++) {
		if (desk->is_equipped && map_offer(desk, &offers[i], count))
			offers[count++] = offers[i];
		else
			physical_release(&offers[i].memory, 1);
	}

	bool is_paused = count && !pause_begin();
	bool is_compared = is_paused && !unshare_is_final && !compare(desk, offers, count);

	if (count)
		driver_real.cuMemUnmap(desk->spare, count * PAGE_BYTES);
	for (size_t i = 0; i < count; i++)
		if (!is_compared || !accept_offer(&offers[i], !desk_total(desk, i)))
			physical_release(&offers[i].memory, 1);
	if (is_paused)
		pause_end();
	driver_leave(scope);
	return is_compared || !count;
}

/* Returns 0 or an errno. */
static int ask_for_batch(struct desk *desk, const struct peer *peer, struct wish *wishes,
                         size_t count)
{
	struct message message = {.kind = MESSAGE_PAGES, .count = count};
	struct offer offers[DESK_BATCH];

	memcpy(message.uuid, desk->device->uuid, sizeof(desk->device->uuid));
	for (size_t i = 0; i < count; i++)
		message.entries[i] = (struct message_entry){wishes[i].hash, wishes[i].born, i};

	int error = peer_ask(peer, &message);

	if (error)
		return error;
	if (message.count && !share_lock_unless_exiting()) {
		message_close_descriptors(&message);
		return ECANCELED;
	}
	if (message.count) {
		for (size_t i = 0; i < message.count; i++)
			offers[i] =
				(struct offer){&wishes[MIN(message.entries[i].index, count - 1)],
			                       message.entries[i].born,
			                       {0, descriptor_keep(message.descriptors[i])}};
		message.is_busy |= !take_offers(desk, offers, message.count);
		share_unlock();
	}
	return message.is_busy ? EAGAIN : 0;
}

/* Pages are hashed in bulk. Whoever has the oldest copies of a few has, as a rule, those of all. */
static void put_oldest_first(struct desk *desk, struct peer *peers, size_t peer_count,
                             struct wish *wishes)
{
	for (size_t i = 0; i < peer_count; i++) {
		struct peer peer = peers[i];
		uint64_t taken = take_count;

		ask_for_batch(desk, &peer, wishes, SAMPLE_PAGES);
		if (take_count != taken) {
			peers[i] = peers[0];
			peers[0] = peer;
		}
	}
}

static bool ask_everyone(struct desk *desk, struct wish *wishes, size_t count)
{
	struct peer *peers;
	size_t peer_count = peers_list(&peers);
	bool is_complete = true;

	/* Otherwise a page is replaced again for each older copy that turns up. */
	if (peer_count > 1 && count > DESK_BATCH)
		put_oldest_first(desk, peers, peer_count, wishes);
	for (size_t i = 0; i < peer_count; i++) {
		int error = 0;

		for (size_t first = 0; first < count && !error; first += DESK_BATCH)
			error = ask_for_batch(desk, &peers[i], wishes + first,
			                      MIN(count - first, DESK_BATCH));
		is_complete &= !error || error == ENOENT;
	}
	free(peers);
	return is_complete;
}

bool take_older_copies(struct desk *desk)
{
	struct wish *wishes;

	share_lock();

	size_t count = list_wishes(desk, &wishes);

	share_unlock();

	bool is_complete = !count || ask_everyone(desk, wishes, count);

	share_lock();
	for (size_t i = 0; i < count && is_complete; i++)
		if (page_of(&wishes[i]))
			page_of(&wishes[i])->has_asked = true;
	share_unlock();
	free(wishes);
	return is_complete;
}
