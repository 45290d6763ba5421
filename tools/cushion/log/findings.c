#include "tools/cushion/log/findings.h"

#include "shim/log/tally.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define KEY_SLOTS (4 * TALLY_SLOTS)
#define KEY_PROBES_MAX 32
#define REPEATS_MAX 1e18

struct event findings_events[FINDINGS_EVENTS_MAX];
size_t findings_event_count;

/* Which message each key of the current process stands for. Any other process's slot is free. */
static struct key {
	uint64_t process;
	uint64_t hash;
	uint64_t message;
	struct event *event;
} keys[KEY_SLOTS];

static uint64_t hash_of(struct span span, uint64_t seed)
{
	return XXH3_64bits(span.at, span.length) + 31 * seed;
}

/* The slot that has this key, or else one that is free for it, or null. */
static struct key *find_key(const struct process *process, struct span event, struct span key)
{
	uint64_t hash = hash_of(key, hash_of(event, 0));

	for (unsigned probe = 0; probe < KEY_PROBES_MAX; probe++) {
		struct key *slot = &keys[(hash + probe) % KEY_SLOTS];

		if (slot->process != process->serial)
			*slot = (struct key){.hash = hash};
		if (slot->hash == hash)
			return slot;
	}
	return nullptr;
}

static struct event *find_event(struct span span)
{
	char name[sizeof(findings_events->name)];
	struct event *event = findings_events;

	span_text(span, name, sizeof(name));
	for (; event < findings_events + findings_event_count; event++)
		if (!strcmp(event->name, name))
			return event;
	if (findings_event_count == FINDINGS_EVENTS_MAX)
		return nullptr;
	findings_event_count++;
	memcpy(event->name, name, sizeof(name));
	return event;
}

static size_t find_message(const struct event *event, uint64_t hash)
{
	size_t index = 0;

	while (index < event->count && event->hashes[index] != hash)
		index++;
	return index;
}

/* Returns FINDINGS_MESSAGES_MAX if every message that is kept is later than `time`. */
static size_t make_room(struct event *event, double time)
{
	size_t oldest = FINDINGS_MESSAGES_MAX;

	if (event->count < FINDINGS_MESSAGES_MAX)
		return event->count++;
	event->has_overflowed = true;
	for (size_t i = 0; i < FINDINGS_MESSAGES_MAX; i++) {
		if (event->times[i] <= time) {
			time = event->times[i];
			oldest = i;
		}
	}
	return oldest;
}

static void keep_record(struct finding *finding, const struct process *process, struct span record)
{
	char *copy = realloc(finding->record, record.length);

	if (!copy)
		abort();
	finding->record = memcpy(copy, record.at, record.length);
	finding->length = record.length;
	finding->process = *process;
}

static void add_message(struct event *event, uint64_t hash, const struct process *process,
                        const struct line *line)
{
	size_t index = find_message(event, hash);
	bool is_new = index == event->count;
	double time = line_time(line);

	if (is_new && (index = make_room(event, time)) == FINDINGS_MESSAGES_MAX)
		return;

	struct finding *finding = &event->findings[index];

	if (is_new)
		finding->tally = (struct tally){};
	tally_count(&finding->tally, process, 1);
	if (is_new || time >= event->times[index]) {
		event->hashes[index] = hash;
		event->times[index] = time;
		keep_record(finding, process, line->whole);
	}
}

bool findings_add(const struct process *process, const struct line *finding)
{
	struct event *event = find_event(finding->event);
	struct key *key = find_key(process, finding->event, line_get(finding, "key"));
	uint64_t message = hash_of(line_get(finding, "message"), 0);

	if (!event)
		return false;
	tally_count(&event->tally, process, 1);
	add_message(event, message, process, finding);
	if (key)
		*key = (struct key){process->serial, key->hash, message, event};
	return true;
}

void findings_add_repeats(const struct process *process, const struct line *repeats)
{
	struct key *key = find_key(process, line_get(repeats, "of"), line_get(repeats, "key"));
	double more = line_number(repeats, "count", REPEATS_MAX) - 1;

	if (!key || !key->event || more < 1)
		return;

	size_t index = find_message(key->event, key->message);

	tally_count(&key->event->tally, process, (uint64_t)more);
	if (index < key->event->count)
		tally_count(&key->event->findings[index].tally, process, (uint64_t)more);
}

void findings_clear(void)
{
	while (findings_event_count) {
		struct event *event = &findings_events[--findings_event_count];

		for (size_t i = 0; i < event->count; i++)
			free(event->findings[i].record);
		memset(event, 0, sizeof(*event));
	}
}
