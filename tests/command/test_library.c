/*
 * The library is loaded into other people's programs, where each name that it exports hides theirs.
 */
#include "tests/command/shell.h"

#define EXPORTS_OF(file) "nm -D --defined-only -j \"$BUILD_DIR/" file "\" | LC_ALL=C sort"
#define READELF "readelf -lW \"$BUILD_DIR/libcushion.so\""

TEST(the_library_exports_only_the_names_that_it_hooks)
{
	assert_prints(EXPORTS_OF("tests/sim/libcuda.so.1") " >driver", "");
	assert_prints(
		EXPORTS_OF(
			"libcushion.so") " | grep -vxFf driver | grep -vE '^cu(blas|dnn|fft|rand|solver|sparse)[A-Z]'",
		"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE\ndlsym\nnvmlDeviceGetMemoryInfo\nnvmlDeviceGetMemoryInfo_v2\n");
	assert_prints(
		EXPORTS_OF("libcushion.so") " | grep -cxE 'cuLaunchKernel(_ptsz)?|cudnnCreate'",
		"3\n");
}

/* A program that loads the library late has only a little static TLS to spare. */
TEST(the_library_asks_little_of_the_loader)
{
	assert_in_range(
		strtol(shell(READELF " | awk '$1 == \"TLS\" { print $6 }'").out, nullptr, 16), 1,
		499);
	assert_prints(READELF " | awk '$1 == \"GNU_STACK\" { print $7 }'", "RW\n");
}
