/* Which CUDA a program was built for, found without running it, and whether the driver suits that.
 */
#include "tools/cushion/program.h"
#include "tenants/child.h"
#include "tools/cushion/doctor/stage.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HELPER_MILLISECONDS 20000
#define COMPILER_NOTE "Cuda compilation tools, release "

/* Prints the CUDA version of PyTorch, or else of NVIDIA's runtime package, and imports neither. */
static const char python_query[] =
	"import sys\n"
	"sys.path = [folder for folder in sys.path if folder]\n"
	"import importlib.util, os, runpy\n"
	"torch = importlib.util.find_spec('torch')\n"
	"if torch:\n"
	"    print('CUDA', runpy.run_path(os.path.join(os.path.dirname(torch.origin), 'version.py'))['cuda'])\n"
	"import importlib.metadata\n"
	"for package in importlib.metadata.distributions():\n"
	"    if package.metadata['Name'].replace('_', '-').startswith('nvidia-cuda-runtime'):\n"
	"        print('CUDA', package.version)\n";

static char *output_of(const char *const arguments[])
{
	static struct child child;

	child = (struct child){arguments, (const char *const *)environ,
	                       .milliseconds = HELPER_MILLISECONDS};
	child_run(&child);
	return child.output;
}

/* Reads a version such as 12.4 after the first `marker`, or gives 0. */
static int version_after(const char *text, size_t size, const char *marker)
{
	const char *at = memmem(text, size, marker, strlen(marker));
	char digits[8];
	unsigned major, minor;

	if (!at)
		return 0;
	at += strlen(marker);
	snprintf(digits, sizeof(digits), "%.*s",
	         (int)MIN(text + size - at, (ptrdiff_t)sizeof(digits) - 1), at);
	return sscanf(digits, "%2u.%2u", &major, &minor) == 2 ? (int)(major * 1000 + minor * 10)
	                                                      : 0;
}

static int version_of_python(const char *path)
{
	const char *answer = output_of((const char *[]){path, "-c", python_query, nullptr});

	return version_after(answer, strlen(answer), "CUDA ");
}

/* Its file name gives only the major version. */
static int version_of_runtime(const char *library)
{
	void *runtime = dlopen(library, RTLD_LAZY);
	int (*get_version)(int *) = runtime ? dlsym(runtime, "cudaRuntimeGetVersion") : nullptr;
	int version = 0;

	return get_version && !get_version(&version) ? version : 0;
}

static int check_libraries(const char *path)
{
	char *rest = output_of((const char *[]){"ldd", path, nullptr});
	int version = 0;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char name[256], file[PATH_MAX];

		if (sscanf(line, " %255s => %4095[^(]", name, file) != 2)
			continue;
		if (text_starts_with(file, "not found"))
			say_problem("Install it, or add its folder to LD_LIBRARY_PATH",
			            "Program: it needs %s, which is not found", name);
		else if (text_starts_with(name, "libcuda.so") && strstr(file, "/stubs/"))
			say_problem(
				"Take that folder out of LD_LIBRARY_PATH or the program's RPATH",
				"Program: it loads the stub %s", text_trim(file));
		else if (text_starts_with(name, "libcudart"))
			version = version_of_runtime(text_trim(file));
	}
	return version;
}

/* A static runtime says nothing, but recent compilers leave a note beside the kernels. */
static int version_of_compiler(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC), version = 0;
	struct stat status;

	if (file < 0)
		return 0;

	void *image = fstat(file, &status) == 0
	                      ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
	                      : MAP_FAILED;

	if (image != MAP_FAILED) {
		version = version_after(image, status.st_size, COMPILER_NOTE);
		munmap(image, status.st_size);
	}
	close(file);
	return version;
}

/* Python finds its environment by the path that it was started with, and $ORIGIN by the real one.
 */
static int version_of(const char *name, const char *path)
{
	char other[PATH_MAX];

	if (program_find_python(name, other))
		return version_of_python(other);
	return realpath(path, other) ? check_libraries(other) ?: version_of_compiler(other) : 0;
}

static int version_of_driver(void)
{
	struct policy_error error;
	int version = 0;

	return gpus_load(&error) && GPUS_CALL(&error, cuDriverGetVersion, &version) ? version : 0;
}

static void compare(const char *path, int built, int driver)
{
	char both[PATH_MAX + 64];

	snprintf(both, sizeof(both), "%s uses CUDA %d.%d, and the driver is for %d.%d", path,
	         CUDA_RELEASE(built), CUDA_RELEASE(driver));
	if (built <= driver) {
		say_ok("Program: %s, which runs older builds too", both);
	} else if (built / 1000 == driver / 1000) {
		say_ok("Program: %s; minor-version compatibility allows that", both);
		print_plain(
			STAGE_INDENT
			"Only kernels shipped as PTX alone, and calls newer than the driver, would fail, and with an error");
	} else {
		say_problem("Update the driver, or use a build for the driver's major version",
		            "Program: %s, an older major version", both);
	}
}

bool stage_program(const struct patient *patient)
{
	char path[PATH_MAX] = "";

	if (!patient->program)
		return true;
	say_step("looking at the program");

	const char *obstacle = program_obstacle(patient->program, path);

	if (!program_is_runnable(path)) {
		say_problem("Check its name, its permissions and any #! line",
		            "Program: %s cannot be run", patient->program);
		return true;
	}
	if (obstacle)
		say_problem(
			"Put cushion run directly in front of a dynamically linked CUDA program",
			"Program: %s %s, so the library cannot be preloaded", path, obstacle);

	int built = version_of(patient->program, path), driver = version_of_driver();

	if (!built)
		say_note("Program: %s does not show which CUDA it uses", patient->program);
	else if (!driver)
		say_note("Program: %s uses CUDA %d.%d", patient->program, CUDA_RELEASE(built));
	else
		compare(patient->program, built, driver);
	return true;
}
