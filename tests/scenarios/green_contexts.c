/*
 * A program's own green contexts work, and are carved from its share.
 */
#include "tests/scenarios/common/scenario.h"

static CUcontext as_context(CUgreenCtx green)
{
	CUcontext context;

	CHECK(cuCtxFromGreenCtx(&context, green));
	return context;
}

static void expect_own_context_works(void)
{
	gpu_open(0);
	struct sm_record share = sms_record(nullptr);
	CUgreenCtx green = gpu_green_context(0, 16);
	CUstream stream = gpu_green_stream(green);
	struct sm_record own = sms_record(stream);
	CUgreenCtx owner;

	EXPECT_EQ(sm_record_count(&own), 16);
	EXPECT_EQ(sm_record_overlap(&own, &share), 16);
	CHECK(cuStreamGetGreenCtx(stream, &owner));
	EXPECT(owner == green);
	CHECK(cuStreamGetGreenCtx(gpu_stream(CU_STREAM_DEFAULT), &owner));
	EXPECT(!owner);

	CHECK(cuCtxPushCurrent(as_context(green)));
	EXPECT(gpu_current() == as_context(green));
	EXPECT_EQ(sms_seen(nullptr), 16);
	EXPECT_EQ(sms_seen(gpu_stream(CU_STREAM_NON_BLOCKING)), 16);
	CHECK(cuCtxPopCurrent(nullptr));

	CHECK(cuStreamDestroy(stream));
	CHECK(cuGreenCtxDestroy(green));
	EXPECT_EQ(sms_seen(nullptr), shown_sms());
}

TEST_OF(own_green_context_works_without_the_shim, expect_own_context_works, .without_shim = true)
TEST_OF(own_green_context_works_with_no_policy, expect_own_context_works)
TEST_OF(own_green_context_works_in_a_cap, expect_own_context_works, IN_A_CAP, SHARES)
TEST_OF(own_green_context_works_in_a_later_partition, expect_own_context_works,
        .env = "CUSHION_PARTITIONS=a:64,b:32 CUSHION_PARTITION=b")

static void expect_no_wider_than_the_cap(CUdevResource *everything)
{
	CUdevResourceDesc description;
	CUgreenCtx green;

	EXPECT_EQ(everything->sm.smCount, CAP);
	CHECK(cuDevResourceGenerateDesc(&description, everything, 1));
	CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	EXPECT_EQ(sms_seen(gpu_green_stream(green)), CAP);
}

TEST(green_context_over_everything_cannot_widen_the_cap, IN_A_CAP, SHARES)
{
	CUcontext primary = gpu_open(0);
	CUdevResource everything;

	CHECK(cuDeviceGetDevResource(0, &everything, CU_DEV_RESOURCE_TYPE_SM));
	expect_no_wider_than_the_cap(&everything);
	CHECK(cuCtxGetDevResource(primary, &everything, CU_DEV_RESOURCE_TYPE_SM));
	expect_no_wider_than_the_cap(&everything);
}

TEST(events_order_own_green_streams_with_the_others, IN_A_CAP, SHARES)
{
	gpu_open(0);
	trail_t *trail = trail_new();
	CUstream own = gpu_green_stream(gpu_green_context(0, 16));
	CUevent event = gpu_event();

	trail_append(trail, 1, nullptr);
	CHECK(cuEventRecord(event, nullptr));
	CHECK(cuStreamWaitEvent(own, event, 0));
	trail_append(trail, 2, own);
	CHECK(cuStreamSynchronize(own));
	EXPECT_EQ(*trail, 12);
}
