/*
 * Tenants see each other through the run folder, across containers and users, and agree on one
 * partition table. The dead leave nothing that lasts.
 */
#include "tests/scenarios/common/live.h"
#include "tests/scenarios/common/neighbour.h"

#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SHARED_GROUP 61000
#define await_column(name, values) AWAIT(!strcmp(ps_column(name), values))

static int record_count(void)
{
	return (int)strtol(output_of("ls run | grep -c ^tenant- || true"), nullptr, 10);
}

TEST(ps_shows_the_grant_and_the_launches,
     .env = "CUSHION_PARTITIONS=serve:32,train:rest CUSHION_PARTITION=train CUSHION_PRIORITY=background")
{
	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	for (int i = 0; i < 4; i++)
		CHECK(kernel_launch(call_empty(), stream));
	CHECK(cuGraphLaunch(gpu_capture(call_empty(), stream), stream));
	CHECK(cuStreamSynchronize(stream));
	await_column("graph_launches", "1 ");
	EXPECT_PART(output_of("%s/cushion ps --csv", test_build_folder()),
	            ",train,100,132,background,");
	EXPECT_PART(ps_column("launches"), "5 ");
	EXPECT_EQ(strtol(ps_column("pid"), nullptr, 10), getpid());
	EXPECT_PART(ps_column("log"), ".jsonl");
	EXPECT_PART(ps_column("command"), test_current()->name);
}

TEST(launch_rate_rises_and_falls, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	AWAIT(!kernel_launch(call_empty(), nullptr) &&
	      strtol(ps_column("launch_rate"), nullptr, 10));
	await_column("launch_rate", "0 ");
}

static void launch_on_first_gpu(void *)
{
	gpu_open(0);
	CHECK(kernel_launch(call_empty(), nullptr));
}

TEST(launches_count_on_their_own_gpu, .needs = NEEDS_TWO_GPUS)
{
	run_on_thread(launch_on_first_gpu, nullptr);
	run_on_thread(launch_on_first_gpu, nullptr);
	gpu_context(1, 0);
	CHECK(kernel_launch(call_empty(), nullptr));
	await_column("launches", "2 1 ");
	await_column("gpu", "0 1 ");
}

static void expect_no_record(void)
{
	EXPECT_EQ(record_count(), 0);
}

TEST(records_of_the_dead_do_not_pile_up, .after = expect_no_record)
{
	for (int i = 0; i < 2; i++) {
		struct neighbour neighbour = neighbour_start(nullptr, nullptr);

		EXPECT(neighbour_sms(&neighbour));
		neighbour_kill(&neighbour);
		EXPECT_EQ(record_count(), 1);
	}
	gpu_open(0);
	EXPECT_EQ(record_count(), 1);
}

static void leave_a_child(void)
{
	gpu_open(0);
	if (!fork())
		pause();
}

TEST(forked_child_does_not_keep_its_parent_listed, .needs = NEEDS_SIMULATOR)
{
	struct neighbour parent = neighbour_start(nullptr, leave_a_child);

	EXPECT(neighbour_sms(&parent));
	EXPECT(*ps_column("pid"));
	neighbour_kill(&parent);
	EXPECT(!*ps_column("pid"));
}

TEST(tenant_returns_after_its_folder_is_cleaned, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	live_set("SMS=48");
	EXPECT_EQ(rename("run", "gone"), 0);
	await_column("sms", "48 ");
	live_set("SMS=64");
	EXPECT_EQ(sms_seen(nullptr), 64);
}

TEST(unusable_run_folder_is_reported_and_stops_nothing,
     .env = "CUSHION_SMS=32 CUSHION_RUN_DIR=/dev/null/run", .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), 32);
	EXPECT_EQ(stderr_count("cannot see this process: cannot use the folder /dev/null/run"), 1);
}

TEST(request_to_a_stopped_tenant_is_withdrawn, RESIZABLE, .needs = NEEDS_SIMULATOR)
{
	struct neighbour stopped = neighbour_start(nullptr, nullptr);

	EXPECT_EQ(neighbour_sms(&stopped), 32);
	EXPECT(!kill(stopped.pid, SIGSTOP) && waitpid(stopped.pid, nullptr, WUNTRACED) > 0);
	EXPECT_REFUSED(stopped.pid, "SMS=64", "nothing was changed");
	EXPECT_EQ(kill(stopped.pid, SIGCONT), 0);
	EXPECT(!*live_ask(stopped.pid, "PRIORITY=urgent"));
	EXPECT_EQ(neighbour_sms(&stopped), 32);
}

TEST(tenants_in_containers_are_told_apart, RESIZABLE, .needs = NEEDS_SIMULATOR,
     .before = skip_without_containers)
{
	struct neighbour first = neighbour_start(nullptr, enter_container);

	EXPECT_EQ(neighbour_sms(&first), 32);
	EXPECT(!*live_ask(1, "SMS=40"));
	AWAIT(*output_of("cat outside 2>/dev/null || true"));
	output_of("%s/cushion set %s SMS=48", test_build_folder(), strdupa(ps_column("tenant")));
	pid_t outside = (pid_t)strtol(output_of("cat outside"), nullptr, 10);
	struct neighbour second = neighbour_start(nullptr, enter_container);

	EXPECT_EQ(neighbour_sms(&first), 48);
	EXPECT_EQ(neighbour_sms(&second), 32);
	EXPECT_REFUSED(1, "SMS=64", "2 containers have a tenant 1; name one, such as 1@");
	EXPECT(!*live_ask(outside, "SMS=64"));
	EXPECT_EQ(neighbour_sms(&first), 64);
	EXPECT_EQ(neighbour_sms(&second), 32);
}

static void become_another_user(void)
{
	uid_t user = SHARED_GROUP + 1 + getpid() % 1000;

	umask(077);
	EXPECT(!setgroups(1, (gid_t[]){SHARED_GROUP}) && !setgid(user) && !setuid(user));
}

/* It is sticky and not setgid, which is the hardest kind. */
static void make_group_folder(void)
{
	if (chmod(".", 0755) || mkdir("run", 0) || chown("run", 0, SHARED_GROUP))
		test_skip("needs root, to act as several users");
	EXPECT(!chmod("run", 01770) && !mkdir("log", 0) && !chmod("log", 01777));
}

TEST(users_share_a_gpu_through_their_group_s_folder, .needs = NEEDS_SIMULATOR,
     .env = "CUSHION_PARTITIONS=2 CUSHION_MIN_SMS=16 CUSHION_PRIORITY=0:urgent,1:background",
     .before = make_group_folder)
{
	struct neighbour first = neighbour_start("auto", become_another_user);

	EXPECT_EQ(neighbour_sms(&first), 64);
	struct neighbour second = neighbour_start("auto", become_another_user);

	EXPECT_EQ(neighbour_sms(&second), 64);
	EXPECT_EQ(sm_record_overlap(&first.sms, &second.sms), 0);
	become_another_user();
	EXPECT(!*live_ask(first.pid, "SMS=16"));
	EXPECT_EQ(neighbour_sms(&first), 16);
	/* This user could not end them at the end of the case. */
	close(first.socket);
	close(second.socket);
	EXPECT_EQ(neighbour_status(&second), 0);
	EXPECT_EQ(neighbour_status(&first), 0);
}

#define TABLE .env = "CUSHION_PARTITIONS=serve:32,train:rest", .needs = NEEDS_SIMULATOR

static struct neighbour start_with(const char *key, const char *value, const char *partition)
{
	setenv(key, value, true);
	return neighbour_start(partition, nullptr);
}

static void expect_stopped(struct neighbour neighbour)
{
	EXPECT_EQ(neighbour_status(&neighbour), 125);
}

TEST(conflicting_table_stops_the_newcomer_while_the_first_lives, TABLE)
{
	struct neighbour first = neighbour_start("serve", nullptr);

	EXPECT_EQ(neighbour_sms(&first), 32);
	expect_stopped(start_with("CUSHION_PARTITIONS", "train:32,serve:rest", "train"));
	expect_stopped(start_with("CUSHION_PARTITIONS", "serve:16,train:rest", "train"));
	EXPECT_EQ(stderr_count("which has CUSHION_PARTITIONS=serve:32,train:rest;"), 2);
	neighbour_kill(&first);
	struct neighbour heir = neighbour_start("train", nullptr);

	EXPECT_EQ(neighbour_sms(&heir), 116);
}

TEST(tables_are_compared_by_what_they_grant, TABLE)
{
	struct neighbour first = neighbour_start("serve", nullptr);
	struct neighbour second = start_with("CUSHION_PARTITIONS", "Serve:30,TRAIN:rest", "train");

	EXPECT_EQ(neighbour_sms(&first), 32);
	EXPECT_EQ(neighbour_sms(&second), 100);
	expect_stopped(start_with("CUSHION_SM_STEP", "2", "train"));
}

TEST(conflicting_tables_that_start_together_do_not_both_run, TABLE)
{
	struct neighbour first = neighbour_start("serve", nullptr);
	struct neighbour second = start_with("CUSHION_PARTITIONS", "4", "0");

	EXPECT_EQ(neighbour_sms(&first) + neighbour_sms(&second), 32);
}

static void write_table(void)
{
	test_write_file("gpu.env", "CUSHION_PARTITIONS=serve:32,train:rest\n");
}

TEST(one_edit_resizes_every_partition_or_none, .env = "CUSHION_POLICY=gpu.env",
     .before = write_table)
{
	struct neighbour serve = neighbour_start("serve", nullptr);
	struct neighbour train = start_with("CUSHION_MIN_SMS", "64", "train");

	EXPECT_EQ(neighbour_sms(&serve) + neighbour_sms(&train), 132);
	test_write_file("gpu.env", "CUSHION_PARTITIONS=serve:96,train:rest\n");
	AWAIT(log_count("refused_policy", "CUSHION_MIN_SMS") == 2);
	EXPECT_EQ(neighbour_sms(&serve), 32);

	test_write_file("gpu.env", "CUSHION_PARTITIONS=serve:64,train:rest\n");
	AWAIT(neighbour_sms(&serve) == 64 && neighbour_sms(&train) == 68);
	EXPECT_EQ(sm_record_overlap(&serve.sms, &train.sms), 0);
	EXPECT_REFUSED(serve.pid, "PARTITIONS=train:64,serve:rest", "only sizes can change");
}

TEST(resize_that_the_others_do_not_follow_is_reported, TABLE)
{
	struct neighbour serve = neighbour_start("serve", nullptr);
	struct neighbour train = start_with("CUSHION_MIN_SMS", "16", "train");

	EXPECT_EQ(neighbour_sms(&serve) + neighbour_sms(&train), 132);
	EXPECT(!*live_ask(serve.pid, "PARTITIONS=serve:64,train:rest"));
	AWAIT(log_count("table_conflict", "may overlap"));
}
