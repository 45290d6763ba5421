/*
 * Changes its own cap again and again, and times each change until a kernel has run on the new SMs.
 * Prints the median and the longest in milliseconds, for a rename, a write in place and `cushion
 * set`.
 *
 *     change_time CUSHION        with CUSHION_POLICY naming a file that has CUSHION_MIN_SMS=16
 */
#include "tests/bench/bench.h"
#include "tests/support/gpu.h"

#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHANGES 25

static char *command;

static void write_policy(const char *path, unsigned sms)
{
	FILE *file = fopen(path, "we");

	MUST(!file || fprintf(file, "CUSHION_MIN_SMS=16\nCUSHION_SMS=%u\n", sms) < 0 ||
	     fclose(file));
}

static void by_rename(unsigned sms)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.new", getenv("CUSHION_POLICY"));
	write_policy(path, sms);
	MUST(rename(path, getenv("CUSHION_POLICY")));
}

static void in_place(unsigned sms)
{
	write_policy(getenv("CUSHION_POLICY"), sms);
}

static void by_command(unsigned sms)
{
	char pid[16], assignment[32];
	pid_t child;
	int status;

	snprintf(pid, sizeof(pid), "%d", getpid());
	snprintf(assignment, sizeof(assignment), "SMS=%u", sms);
	MUST(posix_spawn(&child, command, nullptr, nullptr,
	                 (char *[]){command, "set", pid, assignment, nullptr}, environ));
	MUST(waitpid(child, &status, 0) < 0 || status);
}

static unsigned sms_now(struct sm_record *record)
{
	memset(record, 0, sizeof(*record));
	MUST(kernel_launch(call_record_sms(gpu_address(record)), nullptr));
	MUST(cuStreamSynchronize(nullptr));
	return sm_record_count(record);
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The first changes also make new partitions. The pauses keep out of step with the monitor's. */
static void time_changes(void (*change)(unsigned), struct sm_record *record)
{
	static unsigned count;
	double times[CHANGES];

	for (int i = 0; i < CHANGES; i++) {
		unsigned sms = 16 + count++ % 6 * 8;

		usleep(i * 1000);
		double start = bench_nanoseconds(CLOCK_MONOTONIC);

		change(sms);
		while (sms_now(record) != sms)
			usleep(200);
		times[i] = (bench_nanoseconds(CLOCK_MONOTONIC) - start) / 1e6;
	}
	qsort(times, CHANGES, sizeof(*times), ascending);
	printf("%f %f\n", times[CHANGES / 2], times[CHANGES - 1]);
}

int main(int argc, char **argv)
{
	MUST(argc != 2 || !getenv("CUSHION_POLICY"));
	command = argv[1];
	bench_open(0);

	struct sm_record *record = gpu_alloc_host(sizeof(*record));

	sms_now(record);
	time_changes(by_rename, record);
	time_changes(in_place, record);
	time_changes(by_command, record);
	return 0;
}
