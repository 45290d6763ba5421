/*
 * Caps and partitions grant the SMs that the policy says, and tenants agree on which.
 */
#include "tests/scenarios/common/neighbour.h"

/* The counts are for a GPU of 132 SMs with a step of 8, which is also what is simulated. */
#define GPU_SMS 132

static void expect_granted(void)
{
	gpu_open(0);
	EXPECT_EQ(sms_seen(nullptr), test_current()->argument);
	EXPECT_EQ(shown_sms(), test_current()->argument);
}

#define TEST_GRANT(name, settings, sms)                                                            \
	TEST_OF(name, expect_granted, .env = (settings), .argument = (sms))

TEST_GRANT(cap_is_rounded_up_to_the_step, "CUSHION_SMS=10", 16)
TEST_GRANT(finer_step_grants_the_exact_count, "CUSHION_SMS=10 CUSHION_SM_STEP=2", 10)
TEST_GRANT(cap_may_be_a_percentage, "CUSHION_SMS=25%", 40)
TEST_GRANT(cap_above_the_groups_takes_the_spare_sms, "CUSHION_SMS=125", GPU_SMS)
TEST_GRANT(cap_narrows_a_partition,
           "CUSHION_PARTITIONS=a:64,b:rest CUSHION_PARTITION=b CUSHION_SMS=16", 16)

TEST(minimum_is_the_count_shown, .env = "CUSHION_SMS=32 CUSHION_MIN_SMS=16")
{
	gpu_open(0);
	EXPECT_EQ(shown_sms(), 16);
	EXPECT_EQ(sms_seen(nullptr), 32);
}

TEST(log_gives_the_request_and_the_grant, .env = "CUSHION_SMS=50")
{
	gpu_open(0);
	EXPECT_EQ(log_number("start", "requested_sms"), 50);
	EXPECT_EQ(log_number("start", "granted_sms"), 56);
}

TEST(every_gpu_gets_the_cap, IN_A_CAP, .needs = NEEDS_TWO_GPUS)
{
	for (int visit = 0; visit < 4; visit++) {
		int gpu = visit % 2;

		gpu_open(gpu);
		EXPECT_EQ(gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), CAP);
		EXPECT_EQ(sms_seen(nullptr), CAP);
		EXPECT_EQ(sms_seen(CU_STREAM_PER_THREAD), CAP);
		EXPECT_EQ(sms_seen(gpu_stream(CU_STREAM_DEFAULT)), CAP);
		if (test_on_simulator())
			EXPECT_EQ(sim_last_launch()->gpu, gpu);
	}
}

static void open_first_gpu(void)
{
	gpu_open(0);
}

static void expect_step_suggested(void)
{
	EXPECT_EQ(stderr_count("CUSHION_SM_STEP"), 1);
}

TEST_OF(table_that_does_not_fit_stops_the_program, open_first_gpu,
        .env = "CUSHION_PARTITIONS=a:66,b:66 CUSHION_PARTITION=a", .status = 125,
        .after = expect_step_suggested)
TEST_GRANT(finer_step_makes_that_table_fit,
           "CUSHION_PARTITIONS=a:66,b:66 CUSHION_PARTITION=b CUSHION_SM_STEP=2", 66)

/* The tenants start together, so those that ask for `auto` compete. */
static void expect_disjoint(const char *const names[3], const unsigned sizes[3])
{
	struct neighbour tenants[3];

	for (int i = 0; i < 3; i++)
		tenants[i] = neighbour_start(names[i], nullptr);
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(neighbour_sms(&tenants[i]), sizes[i]);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(sm_record_overlap(&tenants[i].sms, &tenants[(i + 1) % 3].sms), 0);
		neighbour_kill(&tenants[i]);
	}
}

TEST(named_partitions_are_disjoint, .env = "CUSHION_PARTITIONS=serve:32,train:rest,tools:10")
{
	expect_disjoint((const char *[]){"serve", "train", "tools"},
	                (unsigned[]){32, GPU_SMS - 32 - 16, 16});
}

TEST(equal_partitions_are_disjoint, .env = "CUSHION_PARTITIONS=8")
{
	expect_disjoint((const char *[]){"1", "2", "7"}, (unsigned[]){16, 16, 16});
}

TEST(auto_gives_each_tenant_its_own_partition, .env = "CUSHION_PARTITIONS=3")
{
	expect_disjoint((const char *[]){"auto", "auto", "auto"}, (unsigned[]){40, 40, 40});
}

TEST(auto_avoids_a_partition_taken_by_name, .env = "CUSHION_PARTITIONS=a:32,b:32")
{
	struct neighbour named = neighbour_start("a", nullptr);

	EXPECT_EQ(neighbour_sms(&named), 32);
	struct neighbour other = neighbour_start("auto", nullptr);

	EXPECT_EQ(neighbour_sms(&other), 32);
	EXPECT_EQ(sm_record_overlap(&named.sms, &other.sms), 0);
	neighbour_kill(&named);
	neighbour_kill(&other);
}

TEST(auto_stops_when_all_are_taken_until_a_holder_is_killed, .env = "CUSHION_PARTITIONS=a:32,b:32")
{
	struct neighbour holders[] = {neighbour_start("auto", nullptr),
	                              neighbour_start("auto", nullptr)};

	EXPECT_EQ(neighbour_sms(&holders[0]) + neighbour_sms(&holders[1]), 64);
	struct neighbour third = neighbour_start("auto", nullptr);

	EXPECT_EQ(neighbour_status(&third), 125);

	neighbour_kill(&holders[0]);
	struct neighbour heir = neighbour_start("auto", nullptr);

	EXPECT_EQ(neighbour_sms(&heir), 32);
	EXPECT_EQ(sm_record_overlap(&heir.sms, &holders[0].sms), 32);
	neighbour_kill(&holders[1]);
	neighbour_kill(&heir);
}
