/*
 * cushion doctor: runs the stages one by one, each within a time limit. It makes no CUDA call
 * itself.
 */
#include "tenants/child.h"
#include "tools/cushion/doctor/stage.h"
#include "tools/cushion/preload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STAGE_OPTION "--stage"
#define EXIT_SPARE_THE_GPU 3
#define DEFAULT_SECONDS "30"
#define SECONDS_MAX 3600

static const struct stage {
	const char *name;
	bool (*run)(const struct patient *patient);
	enum {
		ON_THE_HOST,
		ON_THE_GPU,
		UNDER_THE_LIBRARY,
	} place;
} stages[] = {
	{"host", stage_host, ON_THE_HOST},
	{"driver", stage_driver, ON_THE_HOST},
	{"program", stage_program, ON_THE_HOST},
	{"GPUs", stage_gpus, ON_THE_GPU},
	{"self-test", stage_self_test, UNDER_THE_LIBRARY},
	{},
};

static struct patient patient;
static unsigned problems;

/* The policy arrives in the environment. */
static int be_stage(const char *name, const char *program)
{
	struct policy_flags flags = {.partition_is_optional = true};
	struct policy_error error;

	setvbuf(stdout, nullptr, _IOLBF, 0);
	patient.program = program;
	if (!policy_load(&patient.policy, &flags, &error))
		return !complain("%s", error.message);
	for (const struct stage *stage = stages; stage->name; stage++)
		if (!strcmp(stage->name, name))
			return stage->run(&patient) ? EXIT_SUCCESS : EXIT_SPARE_THE_GPU;
	return EXIT_USAGE;
}

/* Returns the last step that the stage began. */
static const char *relay(char *output)
{
	const char *step = "starting";

	for (char *line; (line = strsep(&output, "\n"));) {
		problems += text_starts_with(line, STAGE_PROBLEM);
		if (text_starts_with(line, STAGE_STEP))
			step = line + strlen(STAGE_STEP);
		else if (*line)
			print_plain("%s", line);
	}
	return step;
}

static bool run_stage(const struct stage *stage, unsigned seconds)
{
	static struct child child;
	const char *arguments[] = {"/proc/self/exe", "doctor",        STAGE_OPTION,
	                           stage->name,      patient.program, nullptr};

	child = (struct child){arguments, (const char *const *)environ,
	                       .milliseconds = (int)seconds * 1000};

	enum child_end end = child_run(&child);
	int code =
		WIFEXITED(child.status) ? WEXITSTATUS(child.status) : 128 + WTERMSIG(child.status);
	const char *step = relay(child.output);

	if (end == CHILD_ENDED && (code == EXIT_SUCCESS || code == EXIT_SPARE_THE_GPU))
		return code == EXIT_SUCCESS;
	problems++;
	if (end == CHILD_NOT_STARTED)
		say_problem("Mount /proc, and check the limit on processes",
		            "%s: the check could not be started", stage->name);
	else if (end == CHILD_LATE)
		say_problem(
			"If it is only slow, raise --timeout. Otherwise look for Xid errors in dmesg, and restart the MPS daemon or the machine",
			"%s: no answer within %u s while %s", stage->name, seconds, step);
	else
		say_problem(
			"Act on the message above, if there is one; otherwise reinstall the driver",
			"%s: the check ended with status %d while %s", stage->name, code, step);
	return false;
}

static void run_stages(unsigned seconds)
{
	bool may_use_gpu = true;

	for (const struct stage *stage = stages; stage->name; stage++) {
		if (stage->place != ON_THE_HOST && !may_use_gpu) {
			say_note("%s: skipped, because of a problem above", stage->name);
		} else if (stage->place == UNDER_THE_LIBRARY && !preload_library()) {
			say_problem("Install libcushion.so beside the command, or in its ../lib",
			            "%s: the library does not load", stage->name);
			problems++;
		} else {
			may_use_gpu &= run_stage(stage, seconds);
		}
		fflush(stdout);
	}
}

int doctor_main(int argc, char **argv)
{
	struct policy_flags flags = {.partition_is_optional = true};
	const char *limit = DEFAULT_SECONDS;
	unsigned seconds;

	if (argc > 2 && !strcmp(argv[1], STAGE_OPTION))
		return be_stage(argv[2], argv[3]);

	int first = flags_parse_beside(argc, argv, &flags, "timeout", &limit);

	if (first < 0)
		return EXIT_USAGE;
	if (!text_number(limit, SECONDS_MAX, &seconds) || !seconds) {
		complain("--timeout takes whole seconds from 1 to %d", SECONDS_MAX);
		return EXIT_USAGE;
	}
	if (!load_policy(&patient.policy, &flags) || !export_policy(&patient.policy))
		return EXIT_FAILURE;
	patient.program = argv[first];
	/* If this were inherited as ignored, the stages' statuses would be lost. */
	signal(SIGCHLD, SIG_DFL);
	run_stages(seconds);
	if (problems)
		printf("\n%u problem%s found\n", problems, problems == 1 ? "" : "s");
	else
		puts("\nNo problems found");
	return finish_output(problems ? EXIT_FAILURE : EXIT_SUCCESS);
}
