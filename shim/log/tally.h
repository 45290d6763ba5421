/*
 * Counts findings by event and key.
 *
 * A repaired launch comes here every time, so counting takes no lock, allocates nothing, and
 * writes only to a row of counters that few other threads share.
 */
#pragma once

#include <stdint.h>

#define TALLY_SLOTS 4096

/* Says whether this is the first. A finding for which there is no room never is. */
bool tally_add(const char *event, uint64_t key);

typedef void tally_visitor(const char *event, uint64_t key, uint64_t count);

void tally_visit(tally_visitor *visitor);

/* The number of occurrences for which there was no room. */
uint64_t tally_dropped(void);

/* For the child of a fork. */
void tally_forget(void);
