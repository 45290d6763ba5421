/* A small CUDA program under the library: are its calls intercepted, and does it stay on its SMs?
 */
#include "tools/cushion/doctor/stage.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* More than a container's default /dev/shm holds. */
#define PINNED_MIB 128
#define SM_IDS 1024
#define BLOCKS 8192

static const char ptx[] = ".version 6.0\n"
			  ".target sm_60\n"
			  ".address_size 64\n"
			  ".visible .entry record_sms(.param .u64 record)\n"
			  "{\n"
			  "	.reg .u32 %sm;\n"
			  "	.reg .u64 %word;\n"
			  "	ld.param.u64 %word, [record];\n"
			  "	mov.u32 %sm, %smid;\n"
			  "	mad.wide.u32 %word, %sm, 4, %word;\n"
			  "	st.u32 [%word], 1;\n"
			  "	ret;\n"
			  "}\n";

static void set_key(enum policy_key_id id, const char *value)
{
	setenv(policy_keys[id].name, value, true);
}

/* The smallest limit there is, and of the user's policy only what says where to run. */
static void replace_policy(const struct policy *policy, bool confines)
{
	static const enum policy_key_id kept[] = {POLICY_KEY_DEVICES, POLICY_KEY_RUN_DIR,
	                                          POLICY_KEY_LOG_DIR};
	char value[POLICY_VALUE_MAX];

	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		unsetenv(policy_keys[id].name);
	for (size_t i = 0; i < sizeof(kept) / sizeof(*kept); i++)
		if (policy->origins[kept[i]].source != POLICY_FROM_DEFAULT)
			set_key(kept[i], policy_show_value(policy, kept[i], value));
	set_key(POLICY_KEY_MPS, policy->mps == POLICY_MPS_OFF ? "off" : "join");
	set_key(POLICY_KEY_SMS, confines ? "1" : "all");
	/* This level needs the most of the driver and the run folder, and delays nobody. */
	set_key(POLICY_KEY_PRIORITY, policy->priority.count ? "background" : "normal");
}

static bool is_hook(void *function)
{
	Dl_info info;

	return dladdr(function, &info) && strstr(basename(info.dli_fname), "libcushion");
}

static void check_hooks(void)
{
	CUresult (*look_up)(const char *, void **, int, cuuint64_t) = gpus_find("cuGetProcAddress");
	void *launch = nullptr;

	if (look_up)
		look_up("cuLaunchKernel", &launch, 11040, 0);
	if (is_hook(launch) && is_hook(GPUS_FIND(cuLaunchKernel)))
		say_ok("Self-test: launches are intercepted, through dlsym and cuGetProcAddress");
	else
		say_problem("Remove other CUDA interposers from LD_PRELOAD and /etc/ld.so.preload",
		            "Self-test: launches do not pass through Cushion");
}

static bool open_gpu(const struct policy *policy, struct gpu *gpu, struct policy_error *error)
{
	CUcontext context;
	int ordinal = 0;

	say_step("opening a context");
	do {
		if (!gpus_describe(ordinal, gpu, error))
			return false;
	} while (!gpus_is_allowed(policy, ordinal++, gpu));
	return GPUS_CALL(error, cuDevicePrimaryCtxRetain, &context, gpu->split.device) &&
	       GPUS_CALL(error, cuCtxSetCurrent, context);
}

static bool count_sms(int *count, struct policy_error *error)
{
	uint32_t *seen;
	CUfunction kernel;
	CUmodule module;

	say_step("mapping host memory");
	if (!GPUS_CALL(error, cuMemHostAlloc, (void **)&seen, PINNED_MIB << 20,
	               CU_MEMHOSTALLOC_DEVICEMAP))
		return false;
	say_ok("Self-test: %d MiB of host memory can be mapped for the GPU", PINNED_MIB);
	memset(seen, 0, SM_IDS * sizeof(*seen));
	say_step("running a kernel");
	if (!GPUS_CALL(error, cuModuleLoadData, &module, ptx) ||
	    !GPUS_CALL(error, cuModuleGetFunction, &kernel, module, "record_sms") ||
	    !GPUS_CALL(error, cuLaunchKernel, kernel, BLOCKS, 1, 1, 256, 1, 1, 0, nullptr,
	               (void *[]){&seen}, nullptr) ||
	    !GPUS_CALL(error, cuStreamSynchronize, nullptr))
		return false;
	for (int i = 0; i < SM_IDS; i++)
		*count += (int)seen[i];
	return true;
}

bool stage_self_test(const struct patient *patient)
{
	struct policy_error error;
	static struct gpu gpu;
	int used = 0;

	replace_policy(&patient->policy, gpus_load(&error) && gpus_can_split());
	say_step("initialising the driver under the library");
	if (!GPUS_CALL(&error, cuInit, 0))
		return say_failure("Self-test", &error);
	check_hooks();
	if (!open_gpu(&patient->policy, &gpu, &error) || !count_sms(&used, &error))
		return say_failure("Self-test", &error);
	if (used && used <= gpu.sms)
		say_ok("Self-test: a kernel ran on %d of the %d SMs granted", used, gpu.sms);
	else
		say_problem(
			"Remove any MPS thread percentage; if there is none, do not rely on SM limits with this driver",
			"Self-test: a kernel ran on %d SMs, but %d were granted", used, gpu.sms);
	say_step("exiting");
	return true;
}
