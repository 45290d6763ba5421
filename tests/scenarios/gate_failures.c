/*
 * However an urgent tenant stops or ends, the others go on.
 */
#include "tests/scenarios/common/holds.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static bool launches_wait(void)
{
	unsigned before = sim_wait_count();

	for (int i = 0; i < 1000; i++)
		time_kernel();
	return sim_wait_count() > before;
}

static void expect_forgotten(void)
{
	expect_free(nullptr);
	AWAIT(!test_on_simulator() || !launches_wait());
}

static struct rival *start_holding(void)
{
	struct rival *urgent = rival_start("urgent", nullptr);

	gpu_open(0);
	rival_do(urgent, rival_get_busy);
	expect_held(nullptr);
	return urgent;
}

static void fork_a_child(struct rival *)
{
	if (!fork())
		for (;;)
			pause();
}

TEST(a_stopped_or_killed_tenant_holds_nobody, .env = BACKGROUND)
{
	struct rival *urgent = start_holding();

	EXPECT_EQ(kill(urgent->pid, SIGSTOP), 0);
	expect_free(nullptr);
	EXPECT_EQ(kill(urgent->pid, SIGCONT), 0);
	expect_held(nullptr);
	rival_kill(urgent);
	expect_forgotten();
}

TEST(a_child_does_not_keep_a_dead_parent_urgent, .env = BACKGROUND, .needs = NEEDS_SIMULATOR)
{
	struct rival *urgent = start_holding();

	rival_do(urgent, fork_a_child);
	rival_kill(urgent);
	expect_forgotten();
}

static void fork_a_child_that_exits(struct rival *)
{
	pid_t pid = fork();

	if (!pid)
		exit(0);
	EXPECT_EQ(waitpid(pid, nullptr, 0), pid);
}

static void leave(struct rival *)
{
	exit(0);
}

TEST(only_its_own_exit_ends_a_tenants_hold, .env = BACKGROUND, .needs = NEEDS_SIMULATOR)
{
	struct rival *urgent = start_holding();
	int status;

	rival_do(urgent, fork_a_child_that_exits);
	expect_held(nullptr);
	rival_begin(urgent, leave);
	EXPECT_EQ(waitpid(urgent->pid, &status, 0), urgent->pid);
	EXPECT_EQ(status, 0);
	expect_forgotten();
}

static void leave_with_work_queued(struct rival *self)
{
	for (int i = 0; i < 100; i++)
		CHECK(kernel_launch(call_empty(), nullptr));
	leave(self);
}

TEST(a_background_tenant_can_exit_while_it_is_held, .env = BACKGROUND)
{
	struct rival *other = rival_start("background", nullptr);

	rival_do(other, rival_do_nothing);

	struct rival *urgent = start_holding();
	int status;

	rival_do(other, expect_held);
	rival_begin(other, leave_with_work_queued);
	EXPECT_EQ(waitpid(other->pid, &status, 0), other->pid);
	EXPECT_EQ(status, 0);
	urgent->release = 1;
	expect_free(nullptr);
}

static void expect_progress(struct rival *survivor)
{
	uint64_t rounds = survivor->rounds;

	AWAIT(survivor->rounds > rounds + 1);
}

/* A new process takes 0.4 s on a GPU, so there the full 100 need TEST_KILLS=100. */
TEST(random_kills_never_stall_a_survivor, .timeout = 300)
{
	static const char *const priorities[] = {"urgent", "background", "urgent", "normal"};
	long kills = strtol(getenv("TEST_KILLS") ?: test_on_simulator() ? "100" : "8", nullptr, 10);
	struct rival *survivors[] = {rival_start("urgent", nullptr),
	                             rival_start("background", nullptr)};
	unsigned seed = 1;

	for (int i = 0; i < 2; i++) {
		rival_begin(survivors[i], rival_loop);
		expect_progress(survivors[i]);
		survivors[i]->longest_ns = 0;
	}
	for (long i = 0; i < kills; i++) {
		struct rival *victim = rival_start(priorities[i % 4], nullptr);

		/* Every fifth dies while it starts. */
		rival_begin(victim, rival_work);
		AWAIT(victim->rounds || i % 5 == 4);
		usleep(rand_r(&seed) % 10000);
		rival_kill(victim);
		expect_progress(survivors[0]);
		expect_progress(survivors[1]);
	}
	for (int i = 0; i < 2; i++) {
		survivors[i]->stop = true;
		rival_finish(survivors[i]);
		printf("longest %s wait: %.1f ms\n", priorities[i], survivors[i]->longest_ns / 1e6);
	}
	rival_do(survivors[1], expect_free);
	rival_do(survivors[0], rival_get_busy);
	rival_do(survivors[1], expect_held);
	survivors[0]->release = 1;
}
