/* The checks that the simulator makes on others' behalf really fire. */
#include "tests/sim/sim.h"
#include "tests/support/gpu.h"

#include <dlfcn.h>

#define SIMULATED(name, ...) TEST(name, .without_shim = true, .needs = NEEDS_SIMULATOR, __VA_ARGS__)

static const struct sim_launch *update_on(CUstream stream, CUdeviceptr word)
{
	CHECK(kernel_launch(call_update(word, 3, 1, 0), stream));
	return sim_last_launch();
}

SIMULATED(missing_fence_ends_the_case, .status = SIM_RACE_STATUS)
{
	gpu_open(0);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	update_on(gpu_stream(CU_STREAM_NON_BLOCKING), word);
	update_on(nullptr, word);
}

SIMULATED(events_and_host_waits_are_fences, .env = "SIM_RACES=count")
{
	gpu_open(0);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));
	CUstream one = gpu_stream(0), other = gpu_stream(0);
	CUevent event = gpu_event();

	const struct sim_launch *first = update_on(one, word);
	CHECK(cuEventRecord(event, one));
	CHECK(cuStreamWaitEvent(other, event, 0));
	const struct sim_launch *second = update_on(other, word);
	CHECK(cuStreamSynchronize(other));
	const struct sim_launch *third = update_on(one, word);
	EXPECT(sim_happens_before(first, second) && sim_happens_before(second, third));
	EXPECT_EQ(sim_race_count(), 0);
	EXPECT(!sim_happens_before(third, update_on(other, word)));
	EXPECT_EQ(sim_race_count(), 1);
}

SIMULATED(freeing_under_a_green_graph_ends_the_case, .status = SIM_RACE_STATUS)
{
	gpu_open(0);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));
	CUstream green = gpu_green_stream(gpu_green_context(0, 8));

	CHECK(cuGraphLaunch(gpu_capture(call_update(word, 1, 1, 0), green), green));
	cuMemFree(word);
}

static void make_current(void *context)
{
	CHECK(cuCtxSetCurrent(context));
}

SIMULATED(green_context_on_two_threads_ends_the_case, .status = SIM_RACE_STATUS)
{
	CUcontext context;

	gpu_open(0);
	CHECK(cuCtxFromGreenCtx(&context, gpu_green_context(0, 8)));
	make_current(context);
	run_on_thread(make_current, context);
}

static void *look_up(const char *name, int version, cuuint64_t flags)
{
	CUresult (*first_form)(const char *, void **, int, cuuint64_t) =
		dlsym(RTLD_DEFAULT, "cuGetProcAddress");
	void *address = nullptr;

	first_form(name, &address, version, flags);
	return address;
}

static void expect_export(const char *name, int version, cuuint64_t flags, const char *symbol)
{
	void *address = look_up(name, version, flags);

	if (!address || address != dlsym(RTLD_DEFAULT, symbol))
		FAIL("%s at version %d is not %s", name, version, symbol);
}

SIMULATED(lookups_follow_the_version_and_the_stream_flag)
{
	const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

	expect_export("cuCtxCreate", 11030, 0, "cuCtxCreate_v2");
	expect_export("cuCtxCreate", 11040, 0, "cuCtxCreate_v3");
	expect_export("cuCtxCreate", 13000, per_thread, "cuCtxCreate_v4");
	expect_export("cuMemcpyHtoD", 13000, 0, "cuMemcpyHtoD_v2");
	expect_export("cuMemcpyHtoD", 13000, per_thread, "cuMemcpyHtoD_v2_ptds");
	expect_export("cuLaunchKernel", 7000, per_thread, "cuLaunchKernel_ptsz");
	EXPECT(!look_up("cuGreenCtxCreate", 12000, 0));
}

SIMULATED(old_driver_lacks_newer_functions, .env = "SIM_DRIVER_VERSION=11040")
{
	EXPECT(!dlsym(RTLD_DEFAULT, "cuGreenCtxCreate") && !look_up("cuGreenCtxCreate", 11040, 0));
	EXPECT(!dlsym(RTLD_DEFAULT, "cuGetProcAddress_v2") &&
	       !dlsym(RTLD_DEFAULT, "cuLaunchKernelEx"));
	gpu_context(0, 0);
	EXPECT_EQ(sms_seen(nullptr), 132);
}

SIMULATED(destroying_a_context_ends_its_objects)
{
	CUcontext context = gpu_context(0, 0);

	gpu_stream(0);
	gpu_alloc(1);
	EXPECT_EQ(sim_live(SIM_STREAM) + sim_live(SIM_ALLOCATION), 2);
	CHECK(cuCtxDestroy(context));
	EXPECT_EQ(sim_live(SIM_STREAM) + sim_live(SIM_ALLOCATION) + sim_live(SIM_CONTEXT), 0);
}
