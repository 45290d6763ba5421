/*
 * The primary context can be released and reset although partitions hold on to it.
 */
#include "tests/scenarios/common/scenario.h"

#define TEST_WITH_AND_WITHOUT_A_CAP(name)                                                          \
	static void name(void);                                                                    \
	TEST_OF(name##_without_the_shim, name, .without_shim = true)                               \
	TEST(name, IN_A_CAP)

static void use_every_stream(void)
{
	EXPECT_EQ(sms_seen(nullptr), shown_sms());
	EXPECT_EQ(sms_seen(CU_STREAM_PER_THREAD), shown_sms());
	EXPECT_EQ(sms_seen(gpu_stream(CU_STREAM_DEFAULT)), shown_sms());
}

TEST_WITH_AND_WITHOUT_A_CAP(asking_about_the_gpu_opens_no_context)
{
	CHECK(cuInit(0));
	EXPECT(shown_sms() > 0);
	EXPECT(!primary_is_active(0));
	EXPECT(!gpu_current());
}

TEST_WITH_AND_WITHOUT_A_CAP(only_the_last_release_ends_the_primary_context)
{
	for (int life = 0; life < 2; life++) {
		gpu_open(0);
		gpu_open(0);
		CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

		use_every_stream();
		CHECK(cuDevicePrimaryCtxRelease(0));
		EXPECT_EQ(sms_seen(stream), shown_sms());
		CHECK(cuDevicePrimaryCtxRelease(0));
		EXPECT(!primary_is_active(0));
	}
}

TEST_WITH_AND_WITHOUT_A_CAP(reset_frees_memory_and_work_goes_on)
{
	for (int life = 0; life < 2; life++) {
		gpu_open(0);
		CUdeviceptr memory = gpu_alloc(4096);

		use_every_stream();
		CHECK(cuDevicePrimaryCtxReset(0));
		EXPECT(!primary_is_active(0));
		gpu_open(0);
		EXPECT(!is_allocated(memory));
	}
}

TEST(merged_context_outlives_the_programs_hold_on_the_primary_one)
{
	gpu_open(0);
	CUcontext context = gpu_context(0, CAP);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	gpu_write(word, 5);
	CHECK(cuDevicePrimaryCtxRelease(0));
	EXPECT_EQ(gpu_read(word), 5);
	EXPECT_EQ(sms_seen(nullptr), CAP);
	CHECK(cuCtxDestroy(context));
	EXPECT(!primary_is_active(0));
}
