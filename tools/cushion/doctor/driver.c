/* The driver's two halves, and what its version gives. Nothing here touches the GPU. */
#include "tools/cushion/doctor/stage.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RELEASE_MAX 32
#define OLDEST_DRIVER 11040

static const struct feature {
	int cuda;
	const char *driver;
	const char *what;
} features[] = {
	{OLDEST_DRIVER, "470", "hooks, handle rebinding, memory caps, the recorder"},
	{11070, "515", "priorities"},
	{12030, "545", "confirming that MPS was joined"},
	{12040, "550", "the launch guard"},
	{12050, "555", "SM limits, partitions, merged contexts"},
};

static void check_library_path(void)
{
	char *copy = strdup(getenv("LD_LIBRARY_PATH") ?: ""), *rest = copy;
	char path[PATH_MAX];

	for (char *folder; (folder = strsep(&rest, ":;"));) {
		snprintf(path, sizeof(path), "%s/libcuda.so", folder);
		if (strstr(path, "/stubs/") && access(path, F_OK) == 0)
			say_warning(
				"Take that folder out of LD_LIBRARY_PATH; stubs are only for linking",
				"Driver: %s is a stub, and a program that loads it finds no GPU",
				path);
	}
	free(copy);
}

/* Finds the first word like 580.65.06. */
static bool find_release(const char *text, char release[RELEASE_MAX])
{
	for (; *text; text++)
		if (strspn(text, "0123456789") == 3 && text[3] == '.')
			return sscanf(text, "%31[0-9.]", release) == 1;
	return false;
}

static bool find_module_release(char release[RELEASE_MAX])
{
	FILE *file = fopen("/proc/driver/nvidia/version", "re");
	char line[256];

	if (!file)
		return false;

	bool found = fgets(line, sizeof(line), file) && find_release(line, release);

	fclose(file);
	return found;
}

/* A forward-compatibility package is newer than its module on purpose; cuInit says if it works. */
static void check_module(const char *library)
{
	char module[RELEASE_MAX], user[RELEASE_MAX];

	say_step("reading the kernel module's version");
	if (!find_module_release(module))
		say_note("Kernel module: not loaded, or not visible from here");
	else if (!find_release(basename(library), user))
		say_note("Kernel module: %s; the library's name gives no version to compare",
		         module);
	else if (!strcmp(module, user))
		say_ok("Kernel module: %s, the same as the library", module);
	else if (strstr(library, "/compat") && strverscmp(user, module) > 0)
		say_note(
			"Kernel module: %s, under forward-compatibility library %s, which only data-centre GPUs accept",
			module, user);
	else
		say_problem(
			"After a driver update, reboot. Otherwise remove that library, so that the one installed with the module is found",
			"Kernel module: it is %s, but the library is %s", module, user);
}

static void list_features(int version)
{
	if (version < OLDEST_DRIVER)
		say_problem("Update the driver", "Driver: older than any that Cushion supports");
	for (size_t i = 0; i < sizeof(features) / sizeof(*features); i++)
		print_plain(STAGE_INDENT "%-3s  from driver %s (CUDA %d.%d): %s",
		            version >= features[i].cuda ? "yes" : "no", features[i].driver,
		            CUDA_RELEASE(features[i].cuda), features[i].what);
}

bool stage_driver(const struct patient *)
{
	struct policy_error error;
	char library[PATH_MAX];
	int version = 0;
	Dl_info info;

	say_step("loading the driver");
	check_library_path();
	if (!gpus_load(&error)) {
		say_problem(
			"Install NVIDIA's driver; in a container, pass the GPUs in, as with docker run --gpus all",
			"Driver: %s", error.message);
		return false;
	}
	/* The library never intercepts this one. */
	if (!dladdr(GPUS_FIND(cuDriverGetVersion), &info) || !realpath(info.dli_fname, library))
		strcpy(library, "libcuda.so.1");
	if (!GPUS_CALL(&error, cuDriverGetVersion, &version))
		return say_failure(library, &error);
	say_ok("Driver: %s, for CUDA %d.%d", library, CUDA_RELEASE(version));
	list_features(version);
	check_module(library);
	return true;
}
