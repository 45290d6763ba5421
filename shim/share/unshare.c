#include "shim/share/unshare.h"

#include "shim/driver.h"
#include "shim/share/buffers.h"
#include "shim/share/merge.h"
#include "shim/share/pause.h"
#include "shim/share/physical.h"
#include "shim/share/report.h"

#include <unistd.h>

#define PAUSE_MS 250
#define ATTEMPTS_UNREPORTED 40

atomic_bool unshare_is_final;

void unshare_forever(const char *reason)
{
	if (!unshare_is_final)
		report_stopped(reason, nullptr);
	unshare_is_final = true;
	DESKS_FOREACH(desk)
		if (desk->shared_pages)
			arenas_have_doomed = true;
}

/* Between attempts other threads get through, as the GPU may be waiting for one of them. */
CUresult unshare_pause(void)
{
	for (unsigned attempt = 0;; attempt++) {
		share_lock();

		CUresult result = pause_begin_urgently(PAUSE_MS);

		if (result)
			share_unlock();
		if (result != CUDA_ERROR_NOT_READY)
			return result;
		if (attempt == ATTEMPTS_UNREPORTED)
			report_long_wait();
		usleep(10000);
	}
}

static bool is_doomed(struct page *page, void *)
{
	return page->state == PAGE_DOOMED || (page->state == PAGE_SHARED && unshare_is_final);
}

static CUresult fill_copies(struct desk *desk, struct page **pages, const struct memory *copies,
                            size_t count)
{
	CUresult result = physical_map_all(desk->spare, copies, count);

	if (result)
		return result;
	result = physical_allow(desk->spare, count * PAGE_BYTES, gpu_bit(desk->device->ordinal),
	                        true);
	for (size_t i = 0; i < count && !result; i++)
		result = driver_real.cuMemcpyDtoDAsync_v2(desk->spare + i * PAGE_BYTES,
		                                          page_address(pages[i]), PAGE_BYTES,
		                                          desk->stream);
	result = first_error(result, driver.cuStreamSynchronize(desk->stream));
	driver_real.cuMemUnmap(desk->spare, count * PAGE_BYTES);
	return result;
}

/* Adds the number of pages that it made private to *done. */
static CUresult copy_batch(struct desk *desk, struct page **pages, size_t count, size_t *done)
{
	struct memory copies[DESK_BATCH];
	CUresult result;

	/* PyTorch's segments outlive a reset of their context. */
	if (!desk->context || !desk_equip(desk))
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;

	/* The last worker to leave a page frees it, so on a full GPU fewer at a time may fit. */
	while ((result = physical_create(desk, copies, count)) && count > 1)
		count /= 2;
	if (result)
		return result;
	result = fill_copies(desk, pages, copies, count);
	for (size_t i = 0; i < count; i++) {
		pthread_mutex_lock(&pages[i]->arena->lock);
		result = result ?: physical_replace(pages[i], copies[i]);
		arena_unlock(pages[i]->arena);
		if (result)
			physical_release(&copies[i], 1);
		*done += !result;
	}
	return result;
}

static CUresult copy_desk(struct desk *desk, CUfunction kernel)
{
	struct driver_scope scope = driver_enter(desk->context);
	struct page *pages[DESK_BATCH];
	CUresult result = CUDA_SUCCESS;
	size_t done = 0;
	size_t count;

	while (!result && (count = arenas_gather(desk, is_doomed, nullptr, pages, DESK_BATCH)))
		result = copy_batch(desk, pages, count, &done);
	driver_leave(scope);
	report_copies(desk, done, kernel);
	return result;
}

static CUresult try_copies(void *kernel)
{
	CUresult result = unshare_pause();

	if (result)
		return result;
	arenas_have_doomed = false;
	DESKS_FOREACH(desk)
		if (!result && desk->shared_pages)
			result = copy_desk(desk, kernel);
	if (result)
		arenas_have_doomed = true;
	pause_end();
	share_unlock();
	return result;
}

/* The write was refused, and one that is tried again dooms the page again. */
static bool reprieve(struct page *page, void *unused)
{
	if (page->state == PAGE_DOOMED && !page->is_pinned)
		page->state = PAGE_SHARED;
	return is_doomed(page, unused);
}

/* Other threads have doomed pages too, and must find out: they note their writes after a pause. */
static void give_up(CUresult error)
{
	size_t left = 0;

	if (error != CUDA_ERROR_OUT_OF_MEMORY || unshare_pause())
		return;
	report_failed_write(error);
	arenas_have_doomed = false;
	DESKS_FOREACH(desk)
		left += arenas_gather(desk, reprieve, nullptr, nullptr, SIZE_MAX);
	if (left)
		arenas_have_doomed = true;
	pause_end();
	share_unlock();
}

/* With no shared page there is nothing to wait for, and none can appear while the lock is held. */
static bool is_needless(void)
{
	bool has_shared = false;

	share_lock();
	DESKS_FOREACH(desk)
		has_shared |= desk->shared_pages > 0;
	if (!has_shared)
		arenas_have_doomed = false;
	share_unlock();
	return !has_shared;
}

CUresult unshare_doomed(CUfunction kernel)
{
	CUresult result = is_needless() ? CUDA_SUCCESS : merge_make_room(try_copies, kernel);

	give_up(result);
	return result;
}

CUresult unshare_pin(CUdeviceptr start, size_t size)
{
	struct arena *arena = arena_lock_at(start);

	if (!arena)
		return CUDA_SUCCESS;
	buffers_touch(arena, start, size, true);
	arena_unlock(arena);
	/* Another thread may have cleared the flag, and still be copying. */
	pause_enter();

	bool has_doomed = arenas_have_doomed;

	pause_leave();
	return has_doomed ? unshare_doomed(nullptr) : CUDA_SUCCESS;
}
