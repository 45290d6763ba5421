#include "shim/rebind/object.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static atomic_uint epoch;
static THREAD_LOCAL struct object_memo memos[4];
static THREAD_LOCAL unsigned next_memo;

static bool holds(struct object object, const void *address)
{
	return (uintptr_t)address - object.start < object.size;
}

/* By prefix, because wheels rename the libraries that they bundle. */
static bool is_vendor(const char *path)
{
	static const char prefixes[][12] = {"libcublas",   "libcudnn",  "libcusparse",
	                                    "libcusolver", "libcurand", "libcufft"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(basename(path), prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

struct search {
	const void *address;
	struct object found;
};

static int search_segments(struct dl_phdr_info *file, size_t, void *argument)
{
	struct search *search = argument;

	for (int i = 0; i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
		struct object object = {.start = file->dlpi_addr + segment->p_vaddr,
		                        .size = segment->p_memsz,
		                        .path = file->dlpi_name};

		if (segment->p_type == PT_LOAD && holds(object, search->address)) {
			object.is_vendor = is_vendor(object.path);
			search->found = object;
			return 1;
		}
	}
	return 0;
}

struct object object_at(const void *address)
{
	struct search search = {.address = address};

	dl_iterate_phdr(search_segments, &search);
	return search.found;
}

struct object_memo *object_recall(const void *address)
{
	unsigned now = load_relaxed(&epoch);

	for (size_t i = 0; i < ARRAY_SIZE(memos); i++)
		if (memos[i].epoch == now && holds(memos[i].object, address))
			return &memos[i];

	struct object_memo *memo = &memos[next_memo++ % ARRAY_SIZE(memos)];

	*memo = (struct object_memo){.object = object_at(address), .epoch = now};
	memo->object.path = nullptr;
	return memo;
}

void object_forget_all(void)
{
	epoch++;
}

void *object_open(struct object object)
{
	return object.path && *object.path ? dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}
