/*
 * Maps handles to objects. Launches read it, so reading takes no lock and writes nothing.
 *
 * A zeroed table is empty and ready. The table does not keep a value alive: as with the driver's
 * own handles, nobody may look one up while it is being destroyed.
 *
 * Threads: writers hold the lock and keep the version odd; a reader that saw it change retries.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct table_slots {
	size_t mask;
	/* A reader may still be in an outgrown array, so those stay; together they are smaller. */
	struct table_slots *outgrown;
	struct table_slot {
		_Atomic(const void *) key;
		_Atomic(void *) value;
	} slot[];
};

struct table {
	_Atomic(struct table_slots *) slots;
	atomic_uint version;
	size_t count;
	pthread_mutex_t lock;
};

/* Adds or replaces. The key is not null. False when out of memory. */
bool table_put(struct table *table, const void *key, void *value);

/* Returns the value that was removed, or null. */
void *table_take(struct table *table, const void *key);

/* Removes each value for which `drop` returns true. `drop` may free it, but not use the table. */
void table_sweep(struct table *table, bool (*drop)(void *value, void *argument), void *argument);

void *table_find_locked(struct table *table, const void *key);

static inline size_t table_hash(const void *key)
{
	return (uintptr_t)key * 0x9e3779b97f4a7c15 >> 32;
}

/* The slot that holds `key`, or the empty one where it would go. */
static inline struct table_slot *table_probe(struct table_slots *slots, const void *key)
{
	for (size_t i = table_hash(key);; i++) {
		struct table_slot *slot = &slots->slot[i & slots->mask];
		const void *held = atomic_load_explicit(&slot->key, memory_order_acquire);

		if (held == key || !held)
			return slot;
	}
}

/* False if a writer got in the way. */
static inline bool table_try_find(struct table *table, const void *key, void **value)
{
	/* Every load acquires, so the second reading of the version comes after the slot's. */
	unsigned version = atomic_load_explicit(&table->version, memory_order_acquire);
	struct table_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);

	*value = nullptr;
	if (!slots)
		return true;
	*value = atomic_load_explicit(&table_probe(slots, key)->value, memory_order_acquire);
	return __builtin_expect(!(version & 1) && version == table->version, 1);
}

static inline void *table_find(struct table *table, const void *key)
{
	void *value;

	return table_try_find(table, key, &value) ? value : table_find_locked(table, key);
}
