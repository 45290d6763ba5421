/*
 * The page that the urgent and background tenants of one GPU share, as a file in the run folder.
 *
 * A tenant owns a slot by locking one byte of the file, so its claim ends with it. There is no
 * other lock: every change is one atomic operation, and a tenant may die between any two.
 */
#pragma once

#include "policy/policy.h"
#include "shim/base.h"

#define GATE_URGENT_MAX 30
#define GATE_BACKGROUND_MAX 256

/*
 * A gate word has one bit per urgent tenant with work, and two bits by which its owner forces it
 * open. The GPU's cyclic "at least GATE_OPEN_FROM" holds for 0 and for every forced word.
 */
#define GATE_FORCED 0xc0000000U
#define GATE_OPEN_FROM 0x80000001U

/* Each gate has two doors. The one for brief kernels is closed only while the main one is. */
enum gate_door {
	GATE_MAIN,
	GATE_BRIEF,
	GATE_DOORS,
};

struct gate_page {
	/* One bit per urgent slot. */
	atomic_uint urgent_present;
	atomic_uint urgent_busy[GATE_DOORS];
	/* No background slot at or above this has ever been used. */
	atomic_uint background_extent;
	atomic_uint closings;
	/* The sum of all past openings that were too long for the GPU to have missed. */
	atomic_ullong open_ns;
	atomic_ullong opened_at;
	/* Advances while its tenant is busy and able to run. */
	atomic_uint heartbeats[GATE_URGENT_MAX];
	alignas(64) atomic_uint words[GATE_BACKGROUND_MAX][GATE_DOORS];
};

struct gate_file {
	struct gate_page *page;
	size_t size;
	int descriptor;
};

bool page_open(struct gate_file *file, const char *uuid, struct policy_error *error);

/* Each returns a slot, or -1 if all are taken. */
int page_claim_urgent(struct gate_file *file);
int page_claim_background(struct gate_file *file);

unsigned page_count_other_background(const struct gate_file *file);

/* Closes or opens one door, or both, of every background tenant for the urgent one in `slot`. */
void page_set_door(struct gate_page *page, enum gate_door door, int slot, bool busy);
void page_set_busy(struct gate_page *page, int slot, bool busy);

/* For the background tenant in `slot`: opens both its doors whoever is busy, or stops that. */
void page_set_forced(struct gate_page *page, int slot, bool forced);

/* Only a tenant that is present is reaped, so it must be present for as long as it is busy. */
void page_set_present(struct gate_page *page, int slot, bool present);

/* Clears the traces of the urgent tenants in `slots` that have died. */
void page_reap(struct gate_file *file, unsigned slots);
