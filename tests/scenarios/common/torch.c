#include "tests/scenarios/common/torch.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

void *torch_function(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/tests/scenarios/programs/libc10_cuda.so",
	         test_build_folder());

	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	EXPECT(library);
	return dlsym(library, name);
}
