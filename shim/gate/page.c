#include "shim/gate/page.h"

#include "policy/text.h"
#include "shim/process.h"
#include "tenants/share.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static bool map_page(struct gate_file *file, int folder, const char *name)
{
	file->size = sysconf(_SC_PAGESIZE);
	file->descriptor = tenants_open_shared(folder, name);
	if (file->descriptor < 0)
		return false;
	errno = posix_fallocate(file->descriptor, 0, (off_t)file->size);

	void *page = errno ? MAP_FAILED
	                   : mmap(nullptr, file->size, PROT_READ | PROT_WRITE, MAP_SHARED,
	                          file->descriptor, 0);

	if (page == MAP_FAILED) {
		close(file->descriptor);
		return false;
	}
	/* A child's mapping would keep the file, and so this process's locks, after its death. */
	madvise(page, file->size, MADV_DONTFORK);
	file->page = page;
	return true;
}

bool page_open(struct gate_file *file, const char *uuid, struct policy_error *error)
{
	struct policy_error reason;
	char name[64];

	if (file->page)
		return true;

	int folder = policy_open_run_dir(&process_policy, &reason);

	if (folder < 0)
		return policy_fail(error, "CUSHION_PRIORITY cannot be applied: %s", reason.message);
	/* The number is the version of the layout. */
	snprintf(name, sizeof(name), "%s.gate-2", uuid);
	if (!map_page(file, folder, name))
		policy_fail(
			error,
			"CUSHION_PRIORITY cannot use the run folder %s: %m; set CUSHION_RUN_DIR",
			process_policy.run_dir);
	close(folder);
	return file->page;
}

static bool lock_byte(const struct gate_file *file, int index, short type)
{
	struct flock byte = {.l_type = type, .l_start = index, .l_len = 1};

	return !fcntl(file->descriptor, F_OFD_SETLK, &byte);
}

static int claim(const struct gate_file *file, int first, int count)
{
	for (int slot = 0; slot < count; slot++)
		if (lock_byte(file, first + slot, F_WRLCK))
			return slot;
	return -1;
}

int page_claim_urgent(struct gate_file *file)
{
	int slot = claim(file, 0, GATE_URGENT_MAX);

	if (slot >= 0)
		page_set_busy(file->page, slot, false);
	return slot;
}

int page_claim_background(struct gate_file *file)
{
	struct gate_page *page = file->page;
	int slot = claim(file, GATE_URGENT_MAX, GATE_BACKGROUND_MAX);
	unsigned extent = page->background_extent;
	unsigned busy;

	if (slot < 0)
		return slot;
	while (extent <= (unsigned)slot &&
	       !atomic_compare_exchange_weak(&page->background_extent, &extent, slot + 1))
		continue;
	for (int door = 0; door < GATE_DOORS; door++) {
		do {
			busy = page->urgent_busy[door];
			page->words[slot][door] = busy;
		} while (page->urgent_busy[door] != busy);
	}
	return slot;
}

unsigned page_count_other_background(const struct gate_file *file)
{
	unsigned extent = file->page->background_extent;
	unsigned count = 0;

	for (unsigned slot = 0; slot < MIN(extent, GATE_BACKGROUND_MAX); slot++) {
		struct flock byte = {
			.l_type = F_WRLCK, .l_start = GATE_URGENT_MAX + slot, .l_len = 1};

		count += !fcntl(file->descriptor, F_OFD_GETLK, &byte) && byte.l_type != F_UNLCK;
	}
	return count;
}

static void set_bit(atomic_uint *word, int slot, bool is_set)
{
	if (is_set)
		*word |= 1U << slot;
	else
		*word &= ~(1U << slot);
}

/* `urgent_busy` goes first, so a newcomer either copies the change or is within the extent. */
void page_set_door(struct gate_page *page, enum gate_door door, int slot, bool busy)
{
	set_bit(&page->urgent_busy[door], slot, busy);

	unsigned extent = page->background_extent;

	for (unsigned i = 0; i < MIN(extent, GATE_BACKGROUND_MAX); i++)
		set_bit(&page->words[i][door], slot, busy);
}

void page_set_busy(struct gate_page *page, int slot, bool busy)
{
	for (int door = 0; door < GATE_DOORS; door++)
		page_set_door(page, door, slot, busy);
}

void page_set_forced(struct gate_page *page, int slot, bool forced)
{
	for (int door = 0; door < GATE_DOORS; door++) {
		if (forced)
			page->words[slot][door] |= GATE_FORCED;
		else
			page->words[slot][door] &= ~GATE_FORCED;
	}
}

void page_set_present(struct gate_page *page, int slot, bool present)
{
	set_bit(&page->urgent_present, slot, present);
}

/* Holding a dead tenant's byte keeps a newcomer out of the slot until it is clean. */
void page_reap(struct gate_file *file, unsigned slots)
{
	for (int slot = 0; slot < GATE_URGENT_MAX; slot++) {
		if (slots >> slot & 1 && lock_byte(file, slot, F_WRLCK)) {
			page_set_busy(file->page, slot, false);
			page_set_present(file->page, slot, false);
			lock_byte(file, slot, F_UNLCK);
		}
	}
}
