#include "shim/recorder/names.h"

#include "shim/recorder/file.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>

#define TEXT_MAX 16384

struct stored {
	uint32_t offset;
	UT_hash_handle hh;
};

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
/* The keys lie in the ring. */
static struct stored *stored_by_bytes;
static size_t usable;

static uint32_t append(const void *bytes, size_t size)
{
	/* Offset 0 means none. */
	size_t offset = MAX(ring->names_used, 1);
	size_t needed = roundup(offset + size, RING_BLOCK);

	if (needed > RING_NAMES_SIZE ||
	    (needed > usable && !file_extend(RING_BLOCK + usable, needed - usable)))
		return 0;
	usable = needed;

	char *copy = memcpy((char *)ring + RING_BLOCK + offset, bytes, size);
	struct stored *stored = malloc(sizeof(*stored));

	ring->names_used = offset + size;
	if (stored) {
		stored->offset = offset;
		HASH_ADD_KEYPTR(hh, stored_by_bytes, copy, size, stored);
		if (!stored->hh.tbl)
			free(stored);
	}
	return offset;
}

uint32_t names_add(const void *bytes, size_t size)
{
	struct stored *stored;

	if (!size)
		return 0;
	pthread_mutex_lock(&names_lock);
	/* The analyzer cannot read a struct as bytes. */
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
	HASH_FIND(hh, stored_by_bytes, bytes, size, stored);

	uint32_t offset = stored ? stored->offset : append(bytes, size);

	pthread_mutex_unlock(&names_lock);
	return offset;
}

static uint32_t add_string(const char *text)
{
	char *copy = text ? strndup(text, TEXT_MAX) : nullptr;
	uint32_t offset = copy ? names_add(copy, strlen(copy) + 1) : 0;

	free(copy);
	return offset;
}

uint32_t names_add_name(const char *text, const char *library, bool is_collective)
{
	struct ring_name name = {
		.text = add_string(text),
		.library = add_string(library),
		.is_collective = is_collective,
	};

	return names_add(&name, sizeof(name));
}
