/*
 * Preloaded, it gives a process another host: the kernel module's version is in the file ./module,
 * and /dev/shm has $SHM_MIB free. Linked as libcudart, it is a runtime of $RUNTIME_VERSION.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int cudaRuntimeGetVersion(int *version);

EXPORT FILE *fopen(const char *path, const char *mode)
{
	typeof(fopen) *real = dlsym(RTLD_NEXT, "fopen");

	return real(strcmp(path, "/proc/driver/nvidia/version") ? path : "module", mode);
}

EXPORT int statvfs(const char *, struct statvfs *mount)
{
	*mount = (struct statvfs){.f_frsize = 1 << 20,
	                          .f_bavail = atoi(getenv("SHM_MIB") ?: "8192")};
	return 0;
}

int cudaRuntimeGetVersion(int *version)
{
	*version = atoi(getenv("RUNTIME_VERSION") ?: "0");
	return 0;
}
