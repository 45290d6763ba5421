/* Which library a call reaches. This program is linked with none of them. */
#include "tests/libraries/operations.h"
#include "tests/libraries/standins/plugin.h"

#include <dlfcn.h>
#include <string.h>

#define ON_STANDINS .needs = NEEDS_SIMULATOR

static void *load(const char *name, int scope)
{
	void *library = dlopen(name, RTLD_NOW | scope);

	if (!library)
		FAIL("%s", dlerror());
	return library;
}

static void *find(void *library, const char *name)
{
	void *address = dlsym(library, name);
	const char *error = dlerror();

	if (!address || error)
		FAIL("%s: %s", name, error);
	return address;
}

static void expect_absent(void *library, const char *name)
{
	EXPECT(!dlsym(library, name));

	const char *error = dlerror();

	EXPECT(error && strstr(error, name));
}

/* `out` starts equal to `in`, which starts with 1. */
static void expect_additions(const struct operands *operands, int count)
{
	EXPECT_EQ(operands_read(operands, nullptr).values[0], 1 + count);
}

static void versions_stay_apart(void)
{
	const struct plugin *plugins[] = {
		find(load("libplugin.so.13", (int)test_current()->argument), "plugin"),
		find(load("libplugin.so.12", RTLD_LOCAL), "plugin")};
	void *handles[2][2];

	gpu_open(0);

	struct operands operands = operands_make();

	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(plugins[i]->cublas_major(), 13 - i);
		EXPECT_EQ(plugins[i]->create(&handles[i][0], &handles[i][1]), 0);
		EXPECT_EQ(standin_of(handles[i][0])->major, 13 - i);
		EXPECT_EQ(standin_of(handles[i][1])->major, 9 - i);
	}
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 2; i++)
			EXPECT_EQ(plugins[i]->add_twice(handles[i][0], handles[i][1], operands.in,
			                                operands.out),
			          0);
		gpu_context(0, 0);
	}
	expect_additions(&operands, 8);
	EXPECT_EQ(diary_of("libcublas.so.12")->live_handles, 2);
	EXPECT_EQ(log_count("rebind", "libplugin.so.12"), 2);
	EXPECT_EQ(log_count("rebind", "libplugin.so.13"), 2);
}

TEST_OF(two_local_versions_stay_apart, versions_stay_apart, ON_STANDINS, .argument = RTLD_LOCAL)
TEST_OF(local_version_stays_apart_from_a_global_one, versions_stay_apart, ON_STANDINS,
        .argument = RTLD_GLOBAL)

TEST(dlsym_callers_get_their_version_and_its_twins, ON_STANDINS)
{
	void *libraries[] = {load("libcudnn.so.9", RTLD_GLOBAL), load("libcudnn.so.8", RTLD_LOCAL)};
	int (*retired)(void *, long, long, long, long, long, long, long, long, long, long, long,
	               void *, void *) = find(libraries[1], "cudnnRNNBackwardWeightsEx");
	void *handle;

	gpu_open(0);

	struct operands operands = operands_make();

	for (int i = 0; i < 2; i++) {
		int (*create)(void **) = find(libraries[i], "cudnnCreate");

		EXPECT_EQ(create(&handle), 0);
		EXPECT_EQ(standin_of(handle)->major, 9 - i);
	}
	gpu_context(0, 0);
	EXPECT_EQ(retired(handle, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, operands.in, operands.out), 0);
	expect_additions(&operands, 1);
	EXPECT_EQ(log_count("rebind", nullptr), 1);
}

TEST(function_that_a_version_lacks_is_absent, ON_STANDINS)
{
	find(load("libcublas.so.13", RTLD_LOCAL), "cublasSetEmulationStrategy");
	expect_absent(load("libcublas.so.12", RTLD_LOCAL), "cublasSetEmulationStrategy");
	expect_absent(load("libcudnn.so.9", RTLD_LOCAL), "cudnnRNNBackwardWeightsEx");
}

TEST(function_is_global_only_once_its_library_is)
{
	void *program = load(nullptr, RTLD_LOCAL);

	load("libcublas.so.13", RTLD_LOCAL);
	expect_absent(RTLD_DEFAULT, "cublasCreate_v2");
	expect_absent(program, "cublasCreate_v2");
	load("libcublas.so.13", RTLD_GLOBAL);
	EXPECT(find(RTLD_DEFAULT, "cublasCreate_v2") == find(program, "cublasCreate_v2"));
}

TEST(default_scope_includes_the_callers_libraries, ON_STANDINS)
{
	const struct plugin *plugin = find(load("libplugin.so.12", RTLD_LOCAL), "plugin");

	EXPECT(plugin->sees("cublasSetMathMode"));
	EXPECT(!plugin->sees("cublasSetEmulationStrategy"));
}

/* Only a call that is bound lazily or weakly can get this far. */
extern int cublasCreate_v2(void **handle) __attribute__((weak));
extern int cublasGetVersion_v2(void *handle, int *version) __attribute__((weak));

TEST(call_with_no_library_fails_with_the_reason)
{
	void *handle;

	EXPECT(cublasCreate_v2(&handle));
	EXPECT_EQ(stderr_count("loading called cublasCreate_v2, which no loaded cuBLAS has"), 1);
}

TEST(caller_with_no_library_in_scope_reaches_a_loaded_one, ON_STANDINS)
{
	int version;

	load("libcublas.so.12", RTLD_LOCAL);
	EXPECT_EQ(cublasGetVersion_v2(nullptr, &version), 0);
	EXPECT_EQ(version, 120000);
}

TEST(later_interposer_still_sees_its_calls, ON_STANDINS)
{
	int *calls = find(load("libtracer.so.1", RTLD_GLOBAL), "tracer_calls");
	void *handle;
	int version;

	load("libcublas.so.13", RTLD_GLOBAL);
	gpu_open(0);
	EXPECT_EQ(cublasCreate_v2(&handle), 0);
	EXPECT_EQ(cublasGetVersion_v2(handle, &version), 0);
	EXPECT_EQ(version, 130000);
	EXPECT_EQ(*calls, 2);
}
