/*
 * A random sequence of driver calls, made by several threads that take turns.
 *
 * A step that makes no sense where it stands is skipped, so any part of a sequence is a sequence.
 */
#pragma once

#include <stdint.h>

#define STEPS_MAX 320
#define THREADS 3

struct step {
	uint8_t thread;
	/* These pick among the actions, and among the objects that exist by then. */
	uint8_t action, stream, object, variant;
};

struct sequence {
	struct step steps[STEPS_MAX];
	unsigned count;
};

enum context_use {
	PRIMARY_ONLY,
	PLAIN_CONTEXTS,
	COUNTED_CONTEXTS
};

struct setting {
	enum context_use contexts;
	/* The SMs that the whole process may use, or 0. */
	unsigned cap;
	/* Prints each step that is not skipped. */
	bool narrate;
};

/* Makes the calls, and fails the case if an ordering or a grant does not hold. Once per process. */
void sequence_run(const struct sequence *sequence, struct setting setting);
