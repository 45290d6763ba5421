/*
 * However a ring is damaged, dump prints only printable text and trace only valid JSON.
 *
 * A ring is mostly empty, so the input is a list of edits to a small, sound one.
 */
#include "tests/fuzz/fuzz.h"
#include "tools/cushion/ring_file.h"

#define TRACKS 3
#define ENTRIES 8

struct edit {
	uint8_t part;
	uint8_t place[2];
	uint8_t value;
};

struct names {
	char none[4];
	char symbol[28];
	struct ring_name kernel;
	struct ring_name graph;
	uint32_t kernels[2];
};

struct parts {
	struct ring_header header;
	struct names names;
	struct ring_entry entries[TRACKS][ENTRIES];
	size_t size;
};

/* What the command's main.c supplies. A file needs no policy and no help. */
bool complain(const char *format, ...)
{
	REQUIRE(format);
	return false;
}

int finish_output(int status)
{
	return status;
}

bool load_policy(struct policy *policy, const struct policy_flags *flags)
{
	(void)policy, (void)flags;
	abort();
}

int help_print(const char *)
{
	abort();
}

static void fill_track(struct parts *parts, unsigned slot)
{
	parts->header.tracks[slot] = (struct ring_track){.head = ENTRIES,
	                                                 .done = slot,
	                                                 .handle = 1 + slot,
	                                                 .stream = slot,
	                                                 .order = RING_DEFAULT - slot,
	                                                 .answer = RING_BUSY,
	                                                 .stalled_ms = 1};
	for (unsigned i = 0; i < ENTRIES; i++) {
		enum ring_kind kind = RING_KERNEL + (i + slot) % (RING_KINDS - 1);

		parts->entries[slot][i] = (struct ring_entry){
			.time = 1000 * i + slot,
			.name = kind == RING_GRAPH ? offsetof(struct names, graph)
		                                   : offsetof(struct names, kernel),
			.kind = kind,
			.is_marked = i % 4 == 3,
			.is_timed = true,
			.device_ms = 1,
			.device_start_ns = 1000000L * i,
			.detail = 7,
		};
	}
}

static void make_sound(struct parts *parts)
{
	uint32_t symbol = offsetof(struct names, symbol);

	*parts = (struct parts){
		.header = {RING_SIGNATURE, RING_VERSION, .capacity = RING_CAPACITY,
	                   .track_count = TRACKS, .names_used = sizeof(struct names)},
		.names = {.symbol = "_Z10add_kernelIfEvPKT_Pfj",
	                  .kernel = {.text = symbol, .library = symbol + 4},
	                  .graph = {.node_count = 2,
	                            .kernel_count = 2,
	                            .kernels = offsetof(struct names, kernels)},
	                  .kernels = {offsetof(struct names, kernel),
	                              offsetof(struct names, kernel)}},
		.size = ring_entries_offset(RING_CAPACITY, TRACKS),
	};
	for (unsigned slot = 0; slot < TRACKS; slot++)
		fill_track(parts, slot);
}

static void apply(struct parts *parts, const struct edit *edit)
{
	const struct {
		void *start;
		size_t size;
	} choices[] = {
		{&parts->header, offsetof(struct ring_header, trouble) + 8},
		{parts->header.tracks, (TRACKS + 1) * sizeof(struct ring_track)},
		{&parts->names, sizeof(parts->names)},
		{parts->entries, sizeof(parts->entries)},
		{parts->entries, sizeof(parts->entries)},
		{&parts->size, 3},
	};
	size_t part = edit->part % (sizeof(choices) / sizeof(*choices));
	size_t place = (edit->place[0] + 251 * edit->place[1]) % choices[part].size;

	((uint8_t *)choices[part].start)[place] = edit->value;
}

static int write_ring(const struct parts *parts)
{
	int file = fuzz_file((const uint8_t *)&parts->header, sizeof(parts->header));

	REQUIRE(pwrite(file, &parts->names, sizeof(parts->names), RING_BLOCK) > 0);
	for (unsigned slot = 0; slot < TRACKS; slot++)
		REQUIRE(pwrite(file, parts->entries[slot], sizeof(parts->entries[slot]),
		               (off_t)ring_entries_offset(RING_CAPACITY, slot)) > 0);
	REQUIRE(!ftruncate(file, (off_t)parts->size));
	return file;
}

/* What the command printed, to free. That is nothing exactly if it failed. */
static char *output_of(int (*command)(int, char **), int file)
{
	FILE *terminal = stdout;
	char path[32];
	char *output;
	size_t length;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	REQUIRE((stdout = open_memstream(&output, &length)));
	optind = 0;

	int status = command(2, (char *[]){"fuzz", path, nullptr});

	fclose(stdout);
	stdout = terminal;
	REQUIRE(strlen(output) == length && status == !length);
	return output;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct parts parts;

	make_sound(&parts);
	for (size_t i = 0; i < size / sizeof(struct edit); i++)
		apply(&parts, (const struct edit *)data + i);

	int file = write_ring(&parts);
	char *dump = output_of(dump_main, file);
	char *trace = output_of(trace_main, file);
	json_t *parsed = json_loads(trace, 0, nullptr);

	REQUIRE(fuzz_is_printable(dump, "\n") && fuzz_is_printable(trace, "\n\x7f"));
	REQUIRE(*dump ? parsed != nullptr : !*trace && size >= sizeof(struct edit));
	json_decref(parsed);
	free(dump);
	free(trace);
	close(file);
	return 0;
}
