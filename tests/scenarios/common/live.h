/*
 * Ways to change a running policy, and to wait for what a monitor thread does in its own time.
 */
#pragma once

#include "tests/scenarios/common/scenario.h"

#include <sys/types.h>
#include <unistd.h>

/* A cap that can shrink to 16 SMs and grow to the whole GPU. */
#define RESIZABLE .env = "CUSHION_SMS=32 CUSHION_MIN_SMS=16"
/* No limit yet, so nothing is translated until the first change. */
#define NOT_YET_LIMITED .env = "CUSHION_MIN_SMS=16"

/* Two cases: a move between partitions, and the move into the first. */
#define TEST_MOVED(name, ...)                                                                      \
	static void name(void);                                                                    \
	TEST_OF(name##_from_a_cap, name, RESIZABLE, __VA_ARGS__)                                   \
	TEST_OF(name##_from_no_cap, name, NOT_YET_LIMITED, __VA_ARGS__)                            \
	static void name(void)

/* The case's timeout ends the wait. */
#define AWAIT(condition)                                                                           \
	while (!(condition))                                                                       \
	usleep(2000)

/* What `cushion set` does, with no new process. Returns the reason for a refusal, or "". */
const char *live_ask(pid_t pid, const char *assignments);

/* Changes this process's own policy, which must succeed. */
[[gnu::format(printf, 1, 2)]] void live_set(const char *format, ...);

#define EXPECT_REFUSED(pid, assignments, reason)                                                   \
	expect_part(__FILE__, __LINE__, live_ask(pid, assignments), reason)
#define EXPECT_PART(text, part) expect_part(__FILE__, __LINE__, text, part)
void expect_part(const char *file, int line, const char *text, const char *part);

/* Whether every tenant's partition table now starts like this. */
bool live_all_have_table(const char *start);

/* A column of `cushion ps --csv`, by its heading, with a space after each row's value. */
const char *ps_column(const char *name);
