/* Open addressing with linear probing, at most half full. */
#include "shim/table.h"

#include <stdlib.h>

static void begin_write(struct table *table)
{
	pthread_mutex_lock(&table->lock);
	table->version++;
}

static void end_write(struct table *table)
{
	table->version++;
	pthread_mutex_unlock(&table->lock);
}

static void fill(struct table_slot *slot, const void *key, void *value)
{
	atomic_store_explicit(&slot->value, value, memory_order_release);
	atomic_store_explicit(&slot->key, key, memory_order_release);
}

static bool make_room(struct table *table)
{
	struct table_slots *old = table->slots;
	size_t size = old ? old->mask + 1 : 0;

	if (2 * (table->count + 1) <= size)
		return true;

	size_t new_size = size ? 2 * size : 64;
	struct table_slots *slots = calloc(1, sizeof(*slots) + new_size * sizeof(slots->slot[0]));

	if (!slots)
		return false;
	slots->mask = new_size - 1;
	slots->outgrown = old;
	for (struct table_slot *slot = old ? old->slot : nullptr; size--; slot++)
		if (slot->key)
			fill(table_probe(slots, slot->key), slot->key, slot->value);
	table->slots = slots;
	return true;
}

/* Closes the gap by moving back each later entry whose probe would have passed through it. */
static void vacate(struct table *table, size_t gap)
{
	struct table_slots *slots = table->slots;
	size_t mask = slots->mask;

	for (size_t i = (gap + 1) & mask; slots->slot[i].key; i = (i + 1) & mask) {
		struct table_slot *slot = &slots->slot[i];

		if (((i - table_hash(slot->key)) & mask) >= ((i - gap) & mask)) {
			fill(&slots->slot[gap], slot->key, slot->value);
			gap = i;
		}
	}
	fill(&slots->slot[gap], nullptr, nullptr);
	table->count--;
}

bool table_put(struct table *table, const void *key, void *value)
{
	begin_write(table);

	bool fits = make_room(table);

	if (fits) {
		struct table_slot *slot = table_probe(table->slots, key);

		table->count += !slot->key;
		fill(slot, key, value);
	}
	end_write(table);
	return fits;
}

void *table_take(struct table *table, const void *key)
{
	if (!table_find(table, key))
		return nullptr;
	begin_write(table);

	struct table_slot *slot = table_probe(table->slots, key);
	void *value = slot->value;

	if (slot->key)
		vacate(table, slot - table->slots->slot);
	end_write(table);
	return value;
}

void table_sweep(struct table *table, bool (*drop)(void *value, void *argument), void *argument)
{
	begin_write(table);

	struct table_slots *slots = table->slots;

	for (size_t i = 0; slots && i <= slots->mask; i++)
		while (slots->slot[i].key && drop(slots->slot[i].value, argument))
			vacate(table, i);
	end_write(table);
}

void *table_find_locked(struct table *table, const void *key)
{
	pthread_mutex_lock(&table->lock);

	void *value = table_probe(table->slots, key)->value;

	pthread_mutex_unlock(&table->lock);
	return value;
}
