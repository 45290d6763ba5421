/* Builds a case's environment. Programs are at BUILD/tests/FOLDER/NAME, and find the rest from
 * there. */
#include "tests/support/case.h"

#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIMULATED_GPUS "4"

const char *test_build_folder(void)
{
	static const char *folder;

	if (!folder) {
		char *program = realpath("/proc/self/exe", nullptr);

		EXPECT(program);
		folder = dirname(dirname(dirname(program)));
	}
	return folder;
}

/* Takes the text that case_format made. */
static void set_owned(const char *name, char *value)
{
	setenv(name, value, true);
	free(value);
}

static void forget_inherited(void)
{
	for (size_t i = 0; environ[i];) {
		if (strncmp(environ[i], "CUSHION_", strlen("CUSHION_")) != 0 &&
		    strncmp(environ[i], "SIM_", strlen("SIM_")) != 0) {
			i++;
			continue;
		}
		char *name = strndup(environ[i], strcspn(environ[i], "="));
		EXPECT(name && !unsetenv(name));
		free(name);
	}
	unsetenv("LD_PRELOAD");
}

static void set_words(const char *words)
{
	char *copy = case_format("%s", words ? words : ""), *rest = copy;

	for (char *value; (value = strsep(&rest, " "));) {
		const char *name = strsep(&value, "=");

		if (*name && (!value || setenv(name, value, true)))
			FAIL("\"%s\" in the case's environment is not KEY=value", name);
	}
	free(copy);
}

static int find_sanitizer(struct dl_phdr_info *library, size_t, void *path)
{
	if (strstr(library->dlpi_name, "/libasan.so") || strstr(library->dlpi_name, "/libtsan.so"))
		*(const char **)path = library->dlpi_name;
	return 0;
}

/* A sanitizer's runtime must be loaded before anything else. */
static void preload_shim(void)
{
	const char *sanitizer = "";

	dl_iterate_phdr(find_sanitizer, &sanitizer);
	set_owned("LD_PRELOAD", case_format("%s%s%s/libcushion.so", sanitizer,
	                                    *sanitizer ? ":" : "", test_build_folder()));
}

/* An older driver is another file, from which the newer functions are absent. */
static void choose_simulator(void)
{
	const char *version = getenv("SIM_DRIVER_VERSION"), *others = getenv("LD_LIBRARY_PATH");
	char *folder = case_format("%s/tests/sim/%s", test_build_folder(), version ? version : "");

	if (access(folder, F_OK))
		FAIL("no simulated driver was built in %s", folder);
	set_owned("LD_LIBRARY_PATH", case_format("%s:%s", folder, others ? others : folder));
	free(folder);
}

void case_set_environment(const struct test_case *test, const char *folder)
{
	forget_inherited();
	set_owned("CUSHION_LOG_DIR", case_format("%s/" CASE_LOG_FOLDER, folder));
	set_owned("CUSHION_RUN_DIR", case_format("%s/run", folder));
	/* A lazy load waits for running kernels, which would hide a missing wait. */
	setenv("CUDA_MODULE_LOADING", "EAGER", true);

	const char *daemon = getenv("TEST_MPS_PIPES");

	/* A client that finds no daemon in its pipe folder runs without MPS. */
	setenv("CUDA_MPS_PIPE_DIRECTORY", test->needs & NEEDS_MPS && daemon ? daemon : folder,
	       true);
	if (test->needs & NEEDS_MPS)
		setenv("SIM_MPS", "1", true);
	if (test->needs & NEEDS_TWO_GPUS)
		setenv("SIM_GPUS", SIMULATED_GPUS, true);
	set_words(test->env);
	if (test_on_simulator())
		choose_simulator();
	if (!test->without_shim)
		preload_shim();
}
