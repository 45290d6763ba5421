#include "tenants/create.h"

#include "tenants/lock.h"
#include "tenants/share.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define ATTEMPTS 8

/* Until it is locked a record looks dead, and a reader may remove it. */
static bool make_alive(int file)
{
	struct stat status;

	return lock_try(file, TENANT_LOCK_ALIVE, F_WRLCK) && fstat(file, &status) == 0 &&
	       status.st_nlink;
}

static struct tenant_record *fill(int file, const struct tenant_record *first)
{
	/* This finds a full disk here, and not as SIGBUS at a later store. */
	errno = posix_fallocate(file, 0, sizeof(*first));

	struct tenant_record *record =
		errno ? MAP_FAILED
		      : mmap(nullptr, sizeof(*record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (record == MAP_FAILED)
		return nullptr;
	madvise(record, sizeof(*record), MADV_DONTFORK);
	memcpy((char *)record + sizeof(first->magic), (const char *)first + sizeof(first->magic),
	       offsetof(struct tenant_record, mailbox) - sizeof(first->magic));
	record->magic = TENANT_MAGIC;
	return record;
}

static struct tenant_record *try_name(int folder, const struct tenant_record *first,
                                      const char *name)
{
	int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (file < 0)
		return nullptr;
	/* A folder such as /tmp shows no trust in all who can write to it. */
	tenants_share_file(folder, file, S_IRGRP | S_IROTH);

	struct tenant_record *record = make_alive(file) ? fill(file, first) : nullptr;

	if (!record)
		unlinkat(folder, name, 0);
	close(file);
	return record;
}

struct tenant_record *tenants_create(int folder, const struct tenant_record *first,
                                     char name[NAME_MAX + 1])
{
	struct tenant_record *record = nullptr;

	for (int attempt = 0; attempt < ATTEMPTS && !record; attempt++) {
		uint64_t number;

		/* The PID would not do, since containers share folders and PIDs. */
		if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
			return nullptr;
		snprintf(name, NAME_MAX + 1, TENANT_FILE_PREFIX "%0*" PRIx64, TENANT_FILE_DIGITS,
		         number);
		record = try_name(folder, first, name);
	}
	return record;
}
