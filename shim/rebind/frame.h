/*
 * The arguments of an intercepted call, as entry.S saves them.
 *
 * A word is an argument that is not floating point. Forwarding passes on the registers as
 * they came, so it does not depend on the parameters' types in the loaded version. The generator
 * checks that no function needs more floating-point registers than are saved.
 *
 * Each function has one stub per bank. Bank 0 is exported; the others are handed out by dlsym,
 * and stand for the library that was searched.
 */
#pragma once

#define STUB_BANKS 8
#define STUB_SIZE 12
#define STUB_BANK_SHIFT 16

#ifdef __x86_64__
#define FRAME_REGISTERS 6
#else
#define FRAME_REGISTERS 8
#endif

#define FRAME_FLOATS (8 * FRAME_REGISTERS)
#define FRAME_STACK (FRAME_FLOATS + 32)
#define FRAME_CALLER (FRAME_STACK + 8)
#define FRAME_SIZE (FRAME_CALLER + 24)

#ifndef __ASSEMBLER__

#include "shim/base.h"

/* A word of type int has undefined upper bits. */
struct frame {
	void *registers[FRAME_REGISTERS];
	double floats[4];
	void **stack;
	/* Null for a call of Cushion's own. */
	const void *caller;
	/* An enum function_id. */
	unsigned id;
};

static_assert(offsetof(struct frame, caller) == FRAME_CALLER, "entry.S knows the layout");
static_assert(sizeof(struct frame) <= FRAME_SIZE && FRAME_SIZE % 16 == 0, "and makes room for it");

/* The stub jumps to `target` with the frame's arguments, or returns `status` if there is none. */
struct outcome {
	void *target;
	long status;
};

extern const char rebind_stubs[] __attribute__((visibility("hidden")));

struct outcome rebind_dispatch(unsigned stub, struct frame *frame);

int frame_call(void *target, const struct frame *frame, size_t stack_words);

static inline void **frame_word(struct frame *frame, unsigned word)
{
	return word < FRAME_REGISTERS ? &frame->registers[word]
	                              : &frame->stack[word - FRAME_REGISTERS];
}

#endif
