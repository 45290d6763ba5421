#include "shim/log/tally.h"

#include <stdatomic.h>
#include <stddef.h>

#define ROWS 32
#define PROBES_MAX 32
/* The column of findings that got no slot. */
#define DROPPED TALLY_SLOTS

static struct slot {
	/* A hash of the event and the key, or 0 while the slot is free. */
	_Atomic uint64_t id;
	/* Stored last, with release, so that whoever sees it also sees `key`. */
	const char *_Atomic event;
	uint64_t key;
} slots[TALLY_SLOTS];

static struct {
	alignas(64) _Atomic uint64_t counts[TALLY_SLOTS + 1];
} rows[ROWS];

/* The finalizer of SplitMix64. It is one to one, so two keys of one event never collide. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* By the event's text, since equal literals in two files need not have one address. */
static uint64_t identify(const char *event, uint64_t key)
{
	uint64_t name = 0;

	for (; *event; event++)
		name = name * 33 + (unsigned char)*event;
	return mix(mix(name) ^ key) ?: 1;
}

static void count_in(size_t column)
{
	static _Atomic unsigned threads;
	static thread_local unsigned thread __attribute__((tls_model("initial-exec")));

	if (!thread)
		thread = atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed) + 1;
	atomic_fetch_add_explicit(&rows[thread % ROWS].counts[column], 1, memory_order_relaxed);
}

bool tally_add(const char *event, uint64_t key)
{
	uint64_t id = identify(event, key);

	for (unsigned probe = 0; probe < PROBES_MAX; probe++) {
		struct slot *slot = &slots[(id + probe) % TALLY_SLOTS];
		uint64_t found = atomic_load_explicit(&slot->id, memory_order_relaxed);
		bool first = !found && atomic_compare_exchange_strong(&slot->id, &found, id);

		if (first) {
			slot->key = key;
			atomic_store_explicit(&slot->event, event, memory_order_release);
		}
		if (first || found == id) {
			count_in(slot - slots);
			return first;
		}
	}
	count_in(DROPPED);
	return false;
}

static uint64_t total(size_t column)
{
	uint64_t sum = 0;

	for (size_t row = 0; row < ROWS; row++)
		sum += atomic_load_explicit(&rows[row].counts[column], memory_order_relaxed);
	return sum;
}

void tally_visit(tally_visitor *visitor)
{
	for (size_t i = 0; i < TALLY_SLOTS; i++) {
		const char *event = atomic_load_explicit(&slots[i].event, memory_order_acquire);

		if (event)
			visitor(event, slots[i].key, total(i));
	}
}

uint64_t tally_dropped(void)
{
	return total(DROPPED);
}

/* It writes only where it must, so that a fork does not pay for pages that were never used. */
static void clear(size_t column)
{
	for (size_t row = 0; row < ROWS; row++)
		if (rows[row].counts[column])
			rows[row].counts[column] = 0;
}

void tally_forget(void)
{
	for (size_t i = 0; i < TALLY_SLOTS; i++) {
		if (!slots[i].id)
			continue;
		slots[i].id = 0;
		slots[i].event = nullptr;
		clear(i);
	}
	clear(DROPPED);
}
