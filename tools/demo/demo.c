/*
 * An ordinary CUDA program, which knows nothing of Cushion. It prints the SMs that its kernels ran
 * on: from several kinds of stream, or, given SM counts, from one stream under contexts of each.
 */
#include "tests/support/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show(const char *label, struct sm_record record)
{
	const char *separator = "ids ";

	printf("    %-22s %3u SMs  ", label, sm_record_count(&record));
	for (unsigned first = 0, end = 1; first < SM_IDS; first = end++) {
		if (!record.seen[first])
			continue;
		while (end < SM_IDS && record.seen[end])
			end++;
		printf("%s%u-%u", separator, first, end - 1);
		separator = ",";
	}
	putchar('\n');
}

static void show_streams(void)
{
	struct sm_record *record = gpu_alloc_host(sizeof(*record));
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	show("default stream", sms_record(nullptr));
	show("per-thread stream", sms_record(CU_STREAM_PER_THREAD));
	show("a stream of its own", sms_record(stream));
	CHECK(cuGraphLaunch(gpu_capture(call_record_sms(gpu_address(record)), stream), stream));
	CHECK(cuCtxSynchronize());
	show("a replayed graph", *record);
}

static void show_contexts(char **counts)
{
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	const char *error;
	char label[32];

	show("primary context", sms_record(stream));
	for (; *counts; counts++) {
		unsigned sms = strtoul(*counts, nullptr, 10);
		CUcontext context;
		CUresult result = gpu_try_context(&context, 0, sms);

		snprintf(label, sizeof(label), "context of %u SMs", sms);
		if (!result)
			show(label, sms_record(stream));
		else if (!cuGetErrorName(result, &error))
			printf("    %-22s %s\n", label, error);
	}
}

static int print_gpu(void)
{
	char name[256];

	if (cuInit(0) || cuDeviceGetName(name, sizeof(name), 0))
		return EXIT_FAILURE;
	puts(name);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--gpu"))
		return print_gpu();
	gpu_open(0);
	if (argc > 1)
		show_contexts(argv + 1);
	else
		show_streams();
	return EXIT_SUCCESS;
}
