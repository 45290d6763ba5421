/*
 * A merged context looks like one of the program's own, from its creation to its end.
 */
#include "tests/scenarios/common/scenario.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

#define MERGE_ALL .env = "CUSHION_CONTEXTS=merge"

/* Without the shim the contexts are real ones, so that case shows what a program expects. */
#define TEST_LIKE_REAL(name)                                                                       \
	static void name(void);                                                                    \
	TEST_OF(name##_without_the_shim, name, .without_shim = true, SHARES)                       \
	TEST(name, MERGE_ALL, SHARES)

static unsigned affinity(void)
{
	CUexecAffinityParam parameter;

	CHECK(cuCtxGetExecAffinity(&parameter, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
	return parameter.param.smCount.val;
}

static void expect_current(CUcontext context, unsigned sms)
{
	unsigned flags;

	EXPECT(gpu_current() == context);
	CHECK(cuCtxGetFlags(&flags));
	EXPECT_EQ(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD);
	EXPECT_EQ(affinity(), sms);
	EXPECT_EQ(sms_seen(nullptr), sms);
}

TEST(every_version_of_create_merges, .env = "CUSHION_SMS=64")
{
	PFN_cuCtxCreate_v3020 create_v2 = dlsym(RTLD_DEFAULT, "cuCtxCreate_v2");
	PFN_cuCtxCreate_v11040 create_v3 = dlsym(RTLD_DEFAULT, "cuCtxCreate_v3");
	CUexecAffinityParam ten = {CU_EXEC_AFFINITY_TYPE_SM_COUNT, {{10}}};
	CUctxCreateParams parameters = {&ten, 1, nullptr};
	CUcontext context;

	CHECK(cuInit(0));
	CHECK(create_v2(&context, CU_CTX_SCHED_YIELD, 0));
	expect_current(context, 64);
	CHECK(create_v3(&context, &ten, 1, CU_CTX_SCHED_YIELD, 0));
	expect_current(context, 16);
	CHECK(create_v3(&context, nullptr, 0, CU_CTX_SCHED_YIELD, 0));
	expect_current(context, 64);
	CHECK(cuCtxCreate(&context, &parameters, CU_CTX_SCHED_YIELD, 0));
	expect_current(context, 16);
	CHECK(cuCtxCreate(&context, nullptr, CU_CTX_SCHED_YIELD, 0));
	expect_current(context, 64);
}

static void expect_counts_granted(void)
{
	int supported;

	gpu_open(0);
	CHECK(cuDeviceGetExecAffinitySupport(&supported, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));
	EXPECT(supported);
	gpu_context(0, 10);
	EXPECT_EQ(affinity(), test_current()->argument);
	EXPECT_EQ(sms_seen(nullptr), test_current()->argument);
	gpu_context(0, 40);
	EXPECT_EQ(sms_seen(nullptr), 40);
}

TEST_OF(sm_count_is_rounded_up_without_mps, expect_counts_granted, .argument = 16)
TEST_OF(sm_count_is_rounded_up_under_mps, expect_counts_granted, .argument = 16, .needs = NEEDS_MPS)
TEST_OF(sm_count_is_exact_with_a_finer_step, expect_counts_granted, .argument = 10,
        .env = "CUSHION_SM_STEP=2")

static void expect_sm_count_refused(void)
{
	CUcontext context;

	gpu_open(0);
	EXPECT_RESULT(gpu_try_context(&context, 0, 10), CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
}

TEST_OF(driver_refuses_an_sm_count_without_mps, expect_sm_count_refused, .without_shim = true)
TEST_OF(native_leaves_that_refusal, expect_sm_count_refused, .env = "CUSHION_CONTEXTS=native")

static void expect_real_contexts(void)
{
	gpu_open(0);
	gpu_context(0, 0);
	EXPECT_EQ(sms_seen(nullptr), shown_sms());
	EXPECT_EQ(sim_live(SIM_CONTEXT), test_current()->argument);
}

TEST_OF(auto_leaves_a_plain_context_real, expect_real_contexts, .argument = 1,
        .needs = NEEDS_SIMULATOR)
TEST_OF(auto_merges_a_plain_context_in_a_cap, expect_real_contexts, IN_A_CAP,
        .needs = NEEDS_SIMULATOR)
TEST_OF(merge_merges_a_plain_context, expect_real_contexts, MERGE_ALL, .needs = NEEDS_SIMULATOR)

TEST(native_context_is_refused_in_a_cap, .env = "CUSHION_SMS=32 CUSHION_CONTEXTS=native")
{
	CUcontext primary = gpu_open(0);
	CUcontext context;

	EXPECT(gpu_try_context(&context, 0, 0) != CUDA_SUCCESS);
	EXPECT(gpu_current() == primary);
	EXPECT_EQ(log_count("refused_context", nullptr), 1);
}

static struct sm_record sms_of_new_context(unsigned sms)
{
	gpu_context(0, sms);
	return sms_record(nullptr);
}

TEST(contexts_are_placed_apart_inside_the_share,
     .env = "CUSHION_PARTITIONS=a:32,b:64 CUSHION_PARTITION=b")
{
	gpu_open(0);
	struct sm_record share = sms_record(nullptr);
	struct sm_record first = sms_of_new_context(16);
	CUcontext first_context = gpu_current();
	struct sm_record second = sms_of_new_context(40);

	EXPECT_EQ(sm_record_overlap(&first, &share), 16);
	EXPECT_EQ(sm_record_overlap(&second, &share), 40);
	EXPECT_EQ(sm_record_overlap(&first, &second), 0);

	CHECK(cuCtxDestroy(first_context));
	struct sm_record heir = sms_of_new_context(24);
	struct sm_record greedy = sms_of_new_context(100);

	EXPECT_EQ(sm_record_overlap(&heir, &share), 24);
	EXPECT_EQ(sm_record_overlap(&heir, &second), 0);
	EXPECT_EQ(sm_record_count(&greedy), 64);
	EXPECT_EQ(sm_record_overlap(&greedy, &share), 64);
}

TEST_LIKE_REAL(context_stack_is_kept)
{
	CUcontext primary = gpu_open(0);
	CUcontext first = gpu_context(0, 0);
	CUcontext second = gpu_context(0, 0);
	CUcontext popped;

	EXPECT(first != second && first != primary);
	CHECK(cuCtxPopCurrent(&popped));
	EXPECT(popped == second && gpu_current() == first);
	CHECK(cuCtxPushCurrent(primary));
	CHECK(cuCtxSetCurrent(second));
	EXPECT(gpu_current() == second);
	CHECK(cuCtxSetCurrent(nullptr));
	EXPECT(gpu_current() == first);
	CHECK(cuCtxDestroy(second));
	EXPECT(gpu_current() == first);
	CHECK(cuCtxDestroy(first));
	EXPECT(gpu_current() == primary);
	CHECK(cuCtxPopCurrent(&popped));
	EXPECT(popped == primary && !gpu_current());
}

TEST_LIKE_REAL(streams_and_memory_name_the_context_that_made_them)
{
	CUcontext primary = gpu_open(0);
	CUcontext context = gpu_context(0, 0);
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);
	CUdeviceptr memory = gpu_alloc(4096);
	unsigned long long id, primary_id;
	CUcontext owner;
	unsigned version;

	CHECK(cuCtxSetCurrent(primary));
	CHECK(cuStreamGetCtx(stream, &owner));
	EXPECT(owner == context);
	CHECK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, memory + 100));
	EXPECT(owner == context);
	CHECK(cuCtxGetId(context, &id));
	CHECK(cuCtxGetId(primary, &primary_id));
	EXPECT(id != primary_id);
	CHECK(cuCtxGetApiVersion(context, &version));
}

TEST_LIKE_REAL(destroy_frees_the_contexts_memory_and_no_other)
{
	gpu_open(0);
	CUdeviceptr kept = gpu_alloc(4096);
	CUcontext context = gpu_context(0, 0);
	CUdeviceptr device = gpu_alloc(4096);
	void *host = gpu_alloc_host(4096);

	CHECK(cuMemFree(gpu_alloc(4096)));
	CHECK(cuCtxDestroy(context));
	EXPECT(!is_allocated(device));
	EXPECT(!is_allocated(gpu_address(host)));
	EXPECT(is_allocated(kept));
}

TEST_LIKE_REAL(destroyed_context_lower_in_the_stack_gives_an_error)
{
	gpu_open(0);
	CUcontext lower = gpu_context(0, 0);
	CUdeviceptr memory;

	gpu_context(0, 0);
	CHECK(cuCtxDestroy(lower));
	CHECK(cuCtxPopCurrent(nullptr));
	EXPECT_RESULT(cuMemAlloc(&memory, 4096), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

static void live_one_life(CUstream lasting)
{
	CUcontext context = gpu_context(0, CAP);
	CUfunction function = kernel_function(KERNEL_EMPTY);
	CUstream streams[] = {nullptr, CU_STREAM_PER_THREAD, gpu_stream(CU_STREAM_DEFAULT),
	                      lasting};

	gpu_alloc(4096);
	gpu_alloc_host(4096);
	for (int i = 0; i < 4; i++) {
		CHECK(kernel_launch_function(function, call_empty(), streams[i]));
		CHECK(cuEventRecord(gpu_event(), streams[i]));
	}
	CHECK(cuCtxDestroy(context));
}

TEST(partition_of_a_destroyed_context_serves_the_next, .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	CHECK(cuCtxDestroy(gpu_context(0, 16)));
	sim_fail_next("cuGreenCtxCreate", CUDA_ERROR_OUT_OF_MEMORY);
	gpu_context(0, 16);
	EXPECT_EQ(sms_seen(nullptr), 16);
}

TEST(spare_partitions_are_few, .env = "CUSHION_SM_STEP=2", .needs = NEEDS_SIMULATOR)
{
	gpu_open(0);
	for (unsigned sms = 2; sms <= 80; sms += 2)
		CHECK(cuCtxDestroy(gpu_context(0, sms)));
	EXPECT_EQ(sim_live(SIM_GREEN_CONTEXT), 16);
}

TEST(contexts_that_come_and_go_leak_nothing, .needs = NEEDS_SIMULATOR)
{
	unsigned live[SIM_OBJECT_KINDS];

	gpu_open(0);
	CUstream lasting = gpu_stream(CU_STREAM_NON_BLOCKING);

	/* The recorder keeps the history of the last few dozen streams, with their events. */
	for (int life = 0; life < 40; life++)
		live_one_life(lasting);
	for (int kind = 0; kind < SIM_OBJECT_KINDS; kind++)
		live[kind] = sim_live(kind);
	for (int life = 0; life < 200; life++)
		live_one_life(lasting);
	for (int kind = 0; kind < SIM_OBJECT_KINDS; kind++)
		if (sim_live(kind) > live[kind] + (kind == SIM_EVENT ? SPARE_EVENTS : 0))
			FAIL("objects of kind %d went from %u to %u", kind, live[kind],
			     sim_live(kind));
}
