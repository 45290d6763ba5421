/*
 * Stands in for the Python programs of the examples. It prints the number of SMs that it runs on,
 * at the start and for each line of input. The line "fault" makes it write out of bounds
 * instead, and "hang" spin for a minute.
 */
#include "tests/support/gpu.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* It polls, because a wait makes the simulated driver finish the kernel at once. */
static void hang(void)
{
	CUdeviceptr word;

	CHECK(cuMemAlloc(&word, sizeof(uint32_t)));
	CHECK(kernel_launch(call_spin_write(word, 1, MILLISECONDS(60000)), nullptr));
	while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY)
		usleep(10000);
}

int main(void)
{
	char line[16] = "";

	gpu_open(0);
	do {
		if (!strcmp(line, "fault\n")) {
			CHECK(kernel_launch(call_spin_write(sizeof(uint32_t), 1, 0), nullptr));
			printf("%d\n", cuCtxSynchronize());
		} else if (!strcmp(line, "hang\n")) {
			hang();
		} else {
			printf("%u\n", sms_seen(nullptr));
		}
		fflush(stdout);
	} while (fgets(line, sizeof(line), stdin));
	return 0;
}
