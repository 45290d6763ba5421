#include "shim/cap/ledger.h"

#include "policy/text.h"
#include "tenants/lock.h"
#include "tenants/share.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SLOT_COUNT 512
#define FILE_SIZE (SLOT_COUNT * sizeof(struct ledger_slot))
#define VISIT_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct ledger_slot {
	_Atomic uint64_t bytes;
	_Atomic int64_t partition;
	/* A family has the same depth in all of its members. */
	_Atomic uint64_t tokens[FAMILY_DEPTH_MAX];
};

const char *ledger_digits(const char *uuid)
{
	return strchrnul(uuid, '-');
}

/* The number is the version of the layout. */
static const char *name_file(const struct policy *policy, const char *uuid, char path[PATH_MAX])
{
	struct text name = text_in(path, PATH_MAX);

	text_add(&name, "%s/GPU%s.memory-1", policy->run_dir, ledger_digits(uuid));
	return path;
}

static bool map(struct ledger *ledger, int protection)
{
	void *slots = mmap(nullptr, FILE_SIZE, protection, MAP_SHARED, ledger->file, 0);

	if (slots == MAP_FAILED)
		return false;
	/* A child's mapping would keep the lock after our death. */
	madvise(slots, FILE_SIZE, MADV_DONTFORK);
	ledger->slots = slots;
	return true;
}

/* A write to a hole in a full file system would raise SIGBUS. */
static bool prepare(struct ledger *ledger)
{
	return !(errno = posix_fallocate(ledger->file, 0, FILE_SIZE)) &&
	       map(ledger, PROT_READ | PROT_WRITE);
}

static bool take_slot(struct ledger *ledger, const struct family *family)
{
	unsigned index = 0;

	while (!lock_try(ledger->file, index, F_WRLCK))
		if (errno != EAGAIN || ++index == SLOT_COUNT)
			return false;
	ledger->own = &ledger->slots[index];
	ledger->own->bytes = 0;
	for (unsigned i = 0; i < FAMILY_DEPTH_MAX; i++)
		ledger->own->tokens[i] = i < family->depth ? family->levels[i].token : 0;
	return true;
}

bool ledger_join(struct ledger *ledger, const struct policy *policy, const char *uuid,
                 const struct family *family, struct policy_error *error)
{
	int folder = policy_open_run_dir(policy, error);
	char path[PATH_MAX];

	if (folder < 0)
		return false;
	ledger->file = tenants_open_shared(folder, basename(name_file(policy, uuid, path)));
	close(folder);
	if (ledger->file >= 0 && prepare(ledger) && take_slot(ledger, family))
		return true;
	if (errno == EAGAIN)
		policy_fail(error, "%d capped processes already use this GPU", SLOT_COUNT);
	else
		policy_fail(error, "cannot use %s: %m; set CUSHION_RUN_DIR to another folder",
		            path);
	if (ledger->slots)
		ledger_close(ledger);
	else if (ledger->file >= 0)
		close(ledger->file);
	return false;
}

void ledger_visit(struct ledger *ledger, const struct policy *policy, const char *uuid)
{
	char path[PATH_MAX];
	struct stat status;

	*ledger = (struct ledger){.file = open(name_file(policy, uuid, path), VISIT_FLAGS)};
	if (ledger->file >= 0 && (fstat(ledger->file, &status) != 0 ||
	                          status.st_size < (off_t)FILE_SIZE || !map(ledger, PROT_READ)))
		close(ledger->file);
}

void ledger_disown(struct ledger *ledger)
{
	if (ledger->slots)
		close(ledger->file);
	*ledger = (struct ledger){};
}

void ledger_close(struct ledger *ledger)
{
	if (ledger->slots)
		munmap(ledger->slots, FILE_SIZE);
	ledger_disown(ledger);
}

void ledger_publish(struct ledger *ledger, int partition, uint64_t bytes)
{
	if (!ledger->own)
		return;
	ledger->own->partition = partition;
	ledger->own->bytes = bytes;
}

static bool is_own_level(const struct ledger_terms *terms, unsigned level)
{
	return level == terms->family->depth - 1;
}

static uint64_t limit_of(const struct ledger_terms *terms, unsigned level)
{
	return is_own_level(terms, level)
	               ? terms->own_limit
	               : policy_entry_bytes(&terms->family->levels[level].cap, terms->gpu_bytes);
}

static bool is_held(const struct ledger *ledger, unsigned index)
{
	struct flock lock = {.l_type = F_RDLCK, .l_start = index, .l_len = 1};

	return fcntl(ledger->file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

/* Telling the dead from the living takes a system call for each. */
static uint64_t use_of(const struct ledger *ledger, const struct ledger_terms *terms,
                       unsigned level, bool skip_dead)
{
	int partition = is_own_level(terms, level) ? terms->partition : -1;
	uint64_t sum = 0;

	for (unsigned i = 0; ledger->slots && i < SLOT_COUNT; i++) {
		struct ledger_slot *slot = &ledger->slots[i];

		if (slot->tokens[level] == terms->family->levels[level].token &&
		    (partition < 0 || slot->partition == partition) &&
		    (!skip_dead || slot == ledger->own || is_held(ledger, i)))
			sum += slot->bytes;
	}
	return sum;
}

static uint64_t tighter(uint64_t limit, uint64_t other)
{
	return limit && other ? MIN(limit, other) : limit + other;
}

uint64_t ledger_own_limit(const struct policy *policy, int partition, uint64_t gpu_bytes)
{
	uint64_t smallest = 0;

	if (partition >= 0)
		return policy_memory_in(policy, partition, gpu_bytes);
	for (unsigned i = 0; i < policy->partition_count; i++)
		smallest = tighter(smallest, policy_memory_in(policy, (int)i, gpu_bytes));
	return smallest;
}

uint64_t ledger_limit(const struct ledger_terms *terms)
{
	uint64_t smallest = 0;

	for (unsigned level = 0; level < terms->family->depth; level++)
		smallest = tighter(smallest, limit_of(terms, level));
	return smallest;
}

bool ledger_fits(const struct ledger *ledger, const struct ledger_terms *terms, uint64_t more)
{
	for (unsigned level = 0; level < terms->family->depth; level++) {
		uint64_t limit = limit_of(terms, level);

		if (limit && (more > limit || (use_of(ledger, terms, level, false) > limit - more &&
		                               use_of(ledger, terms, level, true) > limit - more)))
			return false;
	}
	return true;
}

struct room ledger_room(const struct ledger *ledger, const struct ledger_terms *terms)
{
	struct room room = {ledger_limit(terms), UINT64_MAX};

	for (unsigned level = 0; level < terms->family->depth; level++) {
		uint64_t limit = limit_of(terms, level);
		uint64_t used = limit ? use_of(ledger, terms, level, true) : 0;

		if (limit)
			room.left = MIN(room.left, limit - MIN(used, limit));
	}
	return room;
}
