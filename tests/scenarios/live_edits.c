/*
 * A running process follows its policy file however that is saved, and obeys `cushion set`.
 * What is wrong with a change is logged, and the last good policy stays.
 */
#include "tests/scenarios/common/live.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FLOOR "CUSHION_MIN_SMS=16\n"
#define FIRST FLOOR "CUSHION_SMS=32\n"
#define SECOND FLOOR "CUSHION_SMS=64\n"

static void write_first(void)
{
	test_write_file("gpu.env", FIRST);
}

#define WITH_FILE(more) .env = "CUSHION_POLICY=gpu.env " more, .before = write_first
#define SIMULATED_WITH_FILE(more) WITH_FILE(more), .needs = NEEDS_SIMULATOR

static void replace(const char *text)
{
	test_write_file("new.env", text);
	EXPECT_EQ(rename("new.env", "gpu.env"), 0);
}

static void await_sms(unsigned sms)
{
	AWAIT(sms_seen(nullptr) == sms);
}

TEST(each_way_of_saving_is_followed, WITH_FILE(""))
{
	gpu_open(0);
	test_write_file("gpu.env", SECOND);
	await_sms(64);
	replace(FIRST);
	await_sms(32);
	EXPECT_EQ(rename("gpu.env", "gpu.env~"), 0);
	test_write_file("gpu.env", SECOND);
	await_sms(64);
	output_of("echo CUSHION_SMS=48 >>gpu.env");
	await_sms(48);
	replace(FLOOR "CUSHION_SMS=24");
	await_sms(24);
	replace(FLOOR);
	await_sms(132);
	AWAIT(log_count("policy", "\"source\":\"file\"") == 6);
}

/* As the kubelet does it: the file is a link through `..data`, which is swapped for a new one. */
static void publish_config_map(const char *version, const char *text)
{
	char path[64];

	snprintf(path, sizeof(path), "%s/gpu.env", version);
	EXPECT_EQ(mkdir(version, 0755), 0);
	test_write_file(path, text);
	EXPECT_EQ(symlink(version, "..data_tmp"), 0);
	EXPECT_EQ(rename("..data_tmp", "..data"), 0);
}

static void mount_config_map(void)
{
	publish_config_map("..1", FIRST);
	EXPECT_EQ(symlink("..data/gpu.env", "gpu.env"), 0);
}

TEST(config_map_swaps_are_followed, .env = "CUSHION_POLICY=gpu.env", .before = mount_config_map,
     .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	publish_config_map("..2", SECOND);
	EXPECT(!unlink("..1/gpu.env") && !rmdir("..1"));
	await_sms(64);
	publish_config_map("..3", FIRST);
	await_sms(32);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

static void expect_refusal(const char *reason)
{
	AWAIT(log_count("refused_policy", reason) && stderr_count(reason));
	EXPECT_EQ(sms_seen(nullptr), 32);
	EXPECT_EQ(log_count("policy", nullptr), 0);
}

TEST(bad_edits_keep_the_last_good_policy, SIMULATED_WITH_FILE(""))
{
	static const char *const edits[][2] = {
		{FLOOR "CUSHION_SM=64\n", "gpu.env:2: unknown key CUSHION_SM"},
		{SECOND "CUSHION_PRIORITY=high\n", "gpu.env:3: bad value"},
		{FLOOR "CUSHION_SMS=8\n", "CUSHION_MIN_SMS is above"},
		{FLOOR "CUSHION_SMS=1%\n", "only 8 are granted"},
		{"CUSHION_SMS=64\n", "CUSHION_MIN_SMS cannot change"},
		{SECOND "CUSHION_GUARD=off\n", "CUSHION_GUARD cannot change"},
		{"", "the file is empty"},
		{FLOOR "CUSHION_SMS=", "cut off"},
	};

	gpu_open(0);
	for (size_t i = 0; i < sizeof(edits) / sizeof(*edits); i++) {
		replace(edits[i][0]);
		expect_refusal(edits[i][1]);
	}
	EXPECT_EQ(unlink("gpu.env"), 0);
	expect_refusal("No such file");
	EXPECT_EQ(mkfifo("gpu.env", 0600), 0);
	expect_refusal("pipe");
	replace(SECOND);
	await_sms(64);
}

TEST(repeated_mistake_is_logged_each_time_and_printed_once, SIMULATED_WITH_FILE(""))
{
	gpu_open(0);
	for (unsigned i = 1; i <= 2; i++) {
		replace(FLOOR "CUSHION_SMS=many\n");
		AWAIT(log_count("refused_policy", "many") == i);
	}
	EXPECT_EQ(stderr_count("many"), 1);
}

/* What is there so far is a valid policy, and would lift the cap. */
TEST(file_is_not_read_while_its_writer_pauses, WITH_FILE(""))
{
	gpu_open(0);
	FILE *file = fopen("gpu.env", "we");

	EXPECT(file && fputs(FLOOR, file) >= 0 && !fflush(file));
	expect_refusal("has not finished");
	EXPECT(fputs("CUSHION_SMS=64\n", file) >= 0 && !fclose(file));
	await_sms(64);
	AWAIT(log_count("policy", nullptr) == 1);
}

TEST(environment_still_wins_over_an_edit, SIMULATED_WITH_FILE("CUSHION_SMS=32"))
{
	gpu_open(0);
	replace(SECOND);
	expect_refusal("CUSHION_SMS is overridden by a flag or the environment");
	live_set("SMS=48");
	EXPECT_EQ(sms_seen(nullptr), 48);
	live_set("SMS=");
	EXPECT_EQ(sms_seen(nullptr), 32);
}

TEST(set_wins_over_the_file_until_it_is_taken_back, SIMULATED_WITH_FILE(""))
{
	gpu_open(0);
	output_of("%s/cushion set %d CUSHION_SMS=48", test_build_folder(), getpid());
	EXPECT_EQ(sms_seen(nullptr), 48);
	replace(SECOND "CUSHION_PRIORITY=urgent\n");
	AWAIT(log_count("refused_policy", "overridden by cushion set"));
	EXPECT_EQ(sms_seen(nullptr), 48);
	EXPECT_PART(ps_column("priority"), "urgent");
	output_of("%s/cushion set %d sms=", test_build_folder(), getpid());
	EXPECT_EQ(sms_seen(nullptr), 64);
}

TEST(memory_cap_comes_changes_and_goes, WITH_FILE(""))
{
	size_t block = 64 << 20;
	CUdeviceptr more;

	gpu_open(0);
	gpu_alloc(block);
	replace(FIRST "CUSHION_MEMORY=100M\n");
	AWAIT(!strcmp(ps_column("memory_cap"), "104857600 "));
	EXPECT_PART(ps_column("memory_used"), "67108864 ");
	EXPECT_RESULT(cuMemAlloc(&more, block), CUDA_ERROR_OUT_OF_MEMORY);
	live_set("MEMORY=128M");
	CHECK(cuMemAlloc(&more, block));
	live_set("MEMORY=1M");
	gpu_write(more, 1);
	EXPECT_RESULT(cuMemAlloc(&more, 1), CUDA_ERROR_OUT_OF_MEMORY);
	live_set("MEMORY=all");
	CHECK(cuMemAlloc(&more, block));
}

static void write_table(void)
{
	test_write_file("gpu.env", FLOOR "CUSHION_PARTITIONS=a:32,b:rest\n"
	                                 "CUSHION_PARTITION=1\n");
}

static void expect_change_inside_the_partition(void)
{
	gpu_open(0);
	setenv("LOCAL_RANK", "7", true);
	output_of("echo CUSHION_SMS=64 >>gpu.env");
	await_sms(64);
	live_set("SMS=all");
	EXPECT_EQ(sms_seen(nullptr), 100);
}

TEST_OF(partition_chosen_by_number_is_kept, expect_change_inside_the_partition,
        .env = "CUSHION_POLICY=gpu.env", .before = write_table, .needs = NEEDS_SIMULATOR)
TEST_OF(partition_chosen_by_rank_is_not_chosen_again, expect_change_inside_the_partition,
        .env = "CUSHION_POLICY=gpu.env CUSHION_PARTITION=rank LOCAL_RANK=1", .before = write_table,
        .needs = NEEDS_SIMULATOR)

TEST(starting_grant_is_the_default_floor, IN_A_CAP, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	live_set("SMS=64");
	EXPECT_PART(
		output_of("! %s/cushion set %d SMS=16 2>&1", test_build_folder(), getpid()),
		"16 SMs is below the 32 that the program was shown; start it with a lower CUSHION_MIN_SMS");
	EXPECT_EQ(log_count("refused_policy", "CUSHION_MIN_SMS"), 1);
	EXPECT_EQ(sms_seen(nullptr), 64);
	live_set("SMS=25");
	EXPECT_EQ(sms_seen(nullptr), 32);
}

TEST(process_with_no_floor_cannot_shrink, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	EXPECT_REFUSED(getpid(), "SMS=64", "CUSHION_MIN_SMS");
	live_set("SMS=100%%");
	EXPECT_EQ(sms_seen(nullptr), 132);
}

TEST(old_driver_refuses_a_cap, .env = "SIM_DRIVER_VERSION=11040", .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	EXPECT_REFUSED(getpid(), "SMS=64", "12.5");
	EXPECT_EQ(sms_seen(nullptr), 132);
}

TEST(endless_changes_leave_room_in_the_log, RESIZABLE, .needs = NEEDS_SIMULATOR, .timeout = 120)
{
	gpu_open(0);
	for (int i = 0; i < 4010; i++)
		live_set("SMS=%d", 16 + i % 2 * 8);
	EXPECT_EQ(log_count("policy", nullptr), 4000);
	EXPECT_EQ(log_count("policy_unlogged", nullptr), 1);
	EXPECT_REFUSED(getpid(), "SMS=8", "CUSHION_MIN_SMS");
	EXPECT_EQ(log_count("refused_policy", nullptr), 1);
}
