/*
 * Every way of finding a driver function leads through the shim, and dlsym otherwise stays itself.
 */
#include "tests/scenarios/common/scenario.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void *open_driver(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	EXPECT(driver);
	return driver;
}

static void expect_confined(void *function, CUstream null_stream_means)
{
	PFN_cuLaunchKernel_v4000 launch = function;

	EXPECT(launch);
	gpu_open(0);
	struct sm_record *record = record_new();
	struct kernel_call call = record_call(record);

	CHECK(launch(launchable(&call), SHAPE(call), nullptr, kernel_params(&call), nullptr));
	EXPECT_EQ(record_take(record, null_stream_means), CAP);
}

static void *look_up(PFN_cuGetProcAddress_v12000 lookup, const char *name, int version,
                     cuuint64_t flags)
{
	CUdriverProcAddressQueryResult found;
	void *function = nullptr;

	CHECK(lookup(name, &function, version, flags, &found));
	EXPECT_EQ(found, CU_GET_PROC_ADDRESS_SUCCESS);
	return function;
}

TEST(linked_symbol_is_hooked, IN_A_CAP, SHARES)
{
	expect_confined(cuLaunchKernel, CU_STREAM_LEGACY);
}

TEST(dlsym_on_the_drivers_handle_is_hooked, IN_A_CAP, SHARES)
{
	expect_confined(dlsym(open_driver(), "cuLaunchKernel"), CU_STREAM_LEGACY);
	expect_confined(dlsym(open_driver(), "cuLaunchKernel_ptsz"), CU_STREAM_PER_THREAD);
}

TEST(dlsym_in_the_default_scope_is_hooked, IN_A_CAP, SHARES)
{
	expect_confined(dlsym(RTLD_DEFAULT, "cuLaunchKernel"), CU_STREAM_LEGACY);
}

TEST(first_version_of_get_proc_address_is_hooked, IN_A_CAP, SHARES)
{
	PFN_cuGetProcAddress_v11030 lookup = dlsym(open_driver(), "cuGetProcAddress");
	void *function;

	CHECK(lookup("cuLaunchKernel", &function, 11030, CU_GET_PROC_ADDRESS_LEGACY_STREAM));
	expect_confined(function, CU_STREAM_LEGACY);
	CHECK(lookup("cuLaunchKernel", &function, 11030,
	             CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
	expect_confined(function, CU_STREAM_PER_THREAD);
}

/* NVIDIA's runtime asks cuGetProcAddress for itself, and uses that answer from then on. */
TEST(get_proc_address_found_through_itself_is_hooked, IN_A_CAP, SHARES)
{
	PFN_cuGetProcAddress_v12000 lookup = dlsym(open_driver(), "cuGetProcAddress_v2");

	lookup = look_up(lookup, "cuGetProcAddress", 12000, 0);
	expect_confined(look_up(lookup, "cuLaunchKernel", gpu_driver_version(), 0),
	                CU_STREAM_LEGACY);
	expect_confined(look_up(lookup, "cuLaunchKernel", gpu_driver_version(),
	                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
	                CU_STREAM_PER_THREAD);
}

TEST_UNCHANGED(get_proc_address_gives_the_version_asked_for)
{
	void *driver = open_driver();

	EXPECT(look_up(cuGetProcAddress, "cuCtxCreate", 3020, 0) ==
	       dlsym(driver, "cuCtxCreate_v2"));
	EXPECT(look_up(cuGetProcAddress, "cuCtxCreate", 11040, 0) ==
	       dlsym(driver, "cuCtxCreate_v3"));
	EXPECT(look_up(cuGetProcAddress, "cuCtxCreate", 12050, 0) ==
	       dlsym(driver, "cuCtxCreate_v4"));
}

/* NVIDIA's runtime looks up every function as it starts, and one unknown form stops a cap. */
TEST(function_with_the_longest_name_is_known, IN_A_CAP)
{
	const char *name = "cuGraphExecExternalSemaphoresSignalNodeSetParams";

	gpu_open(0);
	EXPECT(look_up(cuGetProcAddress, name, gpu_driver_version(), 0) ==
	       dlsym(RTLD_DEFAULT, name));
}

TEST_UNCHANGED(get_proc_address_finds_nothing_newer_than_the_version_asked_for)
{
	CUdriverProcAddressQueryResult found;
	void *function = nullptr;

	cuGetProcAddress("cuLaunchKernelEx", &function, 11000, 0, &found);
	EXPECT_EQ(found, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
	EXPECT(!function);
}

TEST(dlerror_tells_of_the_callers_own_lookup, IN_A_CAP, SHARES)
{
	void *driver = open_driver();

	dlerror();
	EXPECT(dlsym(driver, "cuLaunchKernel"));
	EXPECT(!dlerror());
	EXPECT(!dlsym(driver, "cuNoSuchFunction"));
	const char *error = dlerror();

	EXPECT(error && strstr(error, "cuNoSuchFunction"));
	EXPECT(!dlerror());
}

TEST(hooked_name_stays_absent_from_a_library_that_lacks_it, IN_A_CAP, SHARES)
{
	EXPECT(!dlsym(dlopen("libc.so.6", RTLD_NOW), "cuLaunchKernel"));
	EXPECT(dlerror());
}

typedef void *symbol_finder(void *scope, const char *name);

static void *open_interposer(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/tests/scenarios/programs/libinterposer.so",
	         test_build_folder());
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		FAIL("%s", dlerror());
	return library;
}

/* Both scopes depend on who calls dlsym, so they show whether the shim passed for the caller. */
TEST(next_and_default_scopes_are_those_of_the_calling_library, IN_A_CAP, SHARES)
{
	void *library = open_interposer();
	symbol_finder *find = dlsym(library, "interposer_find");

	EXPECT(find(RTLD_DEFAULT, "interposer_find") == (void *)find);
	EXPECT(!find(RTLD_NEXT, "interposer_find"));
	EXPECT(find(RTLD_NEXT, "getpid"));
}

TEST(function_of_the_same_name_in_another_library_is_left_alone, IN_A_CAP, SHARES)
{
	CUresult (*function)(void) = dlsym(open_interposer(), "cuCtxSynchronize");

	gpu_open(0);
	EXPECT_RESULT(function(), CUDA_ERROR_STUB_LIBRARY);
}

TEST(driver_loaded_locally_and_late_is_hooked, IN_A_CAP, SHARES)
{
	const char *output =
		output_of("'%s/tests/scenarios/programs/local_driver'", test_build_folder());

	EXPECT(!strcmp(output, "32\n"));
}
