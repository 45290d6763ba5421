#include "tests/scenarios/common/holds.h"

#define HELD MILLISECONDS(45)
#define FREE_STREAK MILLISECONDS(100)

void expect_held_in(uint64_t (*work)(void))
{
	for (int holds = 0; holds < 2; usleep(200))
		holds += work() >= HELD;
}

void expect_held(struct rival *)
{
	expect_held_in(time_kernel);
}

void expect_free_in(uint64_t (*work)(void))
{
	for (uint64_t since = now_ns(); now_ns() - since < FREE_STREAK; usleep(200))
		if (work() >= HELD)
			since = now_ns();
}

void expect_free(struct rival *)
{
	expect_free_in(time_kernel);
}
