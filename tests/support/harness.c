/*
 * The main of every test program. It makes no CUDA call itself: it forks for each step of a case,
 * and the case's body runs in a new image, since a preload takes effect only on exec.
 */
#include "tests/support/case.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CASES_MAX 512
#define DEFAULT_TIMEOUT 60
#define POLLS_PER_SECOND 500
#define STATUS_TIMED_OUT (-1)

enum outcome {
	PASSED,
	FAILED,
	SKIPPED,
	OUTCOMES
};

static struct test_case cases[CASES_MAX];
static unsigned case_count;
static const struct test_case *current;
/* The cases that run in the next process, with commas between; `current` is the first. */
static const char *group;

void test_register(struct test_case test)
{
	EXPECT(case_count < CASES_MAX);
	cases[case_count++] = test;
}

const struct test_case *test_current(void)
{
	return current;
}

static const struct test_case *first_case(const char *names)
{
	size_t length = strcspn(names, ",");

	for (unsigned i = 0; i < case_count; i++)
		if (!strncmp(cases[i].name, names, length) && !cases[i].name[length])
			return &cases[i];
	FAIL("there is no case named %s; --list names them", names);
}

static const char *after_first(const char *names)
{
	const char *comma = strchr(names, ',');

	return comma ? comma + 1 : nullptr;
}

static bool has_two_gpus(void)
{
	int gpus = 0;

	return !getenv("TEST_ONE_GPU") && !cuInit(0) && !cuDeviceGetCount(&gpus) && gpus >= 2;
}

static void skip_if_unmet(void)
{
	if (test_on_simulator() && current->needs & NEEDS_REAL_GPU)
		test_skip("needs a real GPU");
	if (test_on_simulator())
		return;
	if (current->needs & NEEDS_SIMULATOR)
		test_skip("needs the simulator");
	if (current->needs & NEEDS_MPS && !getenv("TEST_MPS_PIPES"))
		test_skip("needs MPS");
	if (current->needs & NEEDS_TWO_GPUS && !has_two_gpus())
		test_skip("needs two GPUs");
}

static void start_body(void)
{
	char *program = realpath("/proc/self/exe", nullptr);

	case_set_environment(current, getenv(CASE_FOLDER_VARIABLE));
	/* The loader only warns about a missing preload. */
	if (!current->without_shim &&
	    access(case_format("%s/libcushion.so", test_build_folder()), R_OK))
		FAIL("libcushion.so is not in %s", test_build_folder());
	EXPECT(program);
	execl(program, program, "--body", group, nullptr);
	FAIL("cannot run %s: %m", program);
}

/* Returns the status as a shell gives it. Whatever the step left running is killed. */
static int wait_for_step(pid_t child)
{
	unsigned polls = (current->timeout ? current->timeout : DEFAULT_TIMEOUT) * POLLS_PER_SECOND;
	siginfo_t end = {};

	for (; polls && !end.si_pid; polls--) {
		usleep(1000000 / POLLS_PER_SECOND);
		waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT);
	}
	kill(-child, SIGKILL);
	waitpid(child, nullptr, 0);
	if (!end.si_pid)
		return STATUS_TIMED_OUT;
	return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

static int run_step(void (*step)(void))
{
	const char *folder = getenv(CASE_FOLDER_VARIABLE);

	if (!step)
		return 0;
	EXPECT(folder);
	fflush(nullptr);
	pid_t child = fork();
	EXPECT(child >= 0);
	if (child)
		return wait_for_step(child);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	EXPECT(!chdir(folder));
	EXPECT(freopen(CASE_OUTPUT, "a", stdout) && freopen(CASE_ERRORS, "a", stderr));
	setvbuf(stderr, nullptr, _IONBF, 0);
	step();
	fflush(nullptr);
	_exit(0);
}

static void show(const char *label, const char *pattern)
{
	char *text = case_read(pattern), *rest = text;

	for (char *line; (line = strsep(&rest, "\n"));)
		if (*line)
			printf("    %s: %s\n", label, line);
	free(text);
}

static enum outcome report_failure(const char *step, int status, int wanted)
{
	printf("FAIL %s: %s: ", program_invocation_short_name, current->name);
	if (status == STATUS_TIMED_OUT)
		printf("%s timed out\n", step);
	else
		printf("%s ended with status %d, not %d\n", step, status, wanted);
	printf("    with: %s%s\n", current->without_shim ? "no shim " : "",
	       current->env ? current->env : "");
	show("stdout", CASE_OUTPUT);
	show("stderr", CASE_ERRORS);
	show("log", CASE_LOG_FOLDER "/*.jsonl");
	return FAILED;
}

static enum outcome run_steps(void)
{
	int status = run_step(current->needs ? skip_if_unmet : nullptr);

	if (!status)
		status = run_step(current->before);
	if (status && status != STATUS_SKIPPED)
		return report_failure("the preparation", status, 0);
	if (!status)
		status = run_step(start_body);
	if (status == STATUS_SKIPPED) {
		char *reason = case_read(CASE_ERRORS);

		printf("skip %s: %s: %s", program_invocation_short_name, current->name, reason);
		free(reason);
		return SKIPPED;
	}
	if (status != current->status)
		return report_failure("the case", status, current->status);
	if ((status = run_step(current->after)))
		return report_failure("the later check", status, 0);
	printf("ok   %s: %s\n", program_invocation_short_name, current->name);
	return PASSED;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	remove(path);
	return 0;
}

static char *open_folder(const char *names)
{
	char *folder =
		case_format("%s/cushion-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

	if (!mkdtemp(folder))
		FAIL("cannot make %s: %m", folder);
	setenv(CASE_FOLDER_VARIABLE, folder, true);
	current = first_case(names);
	group = names;
	return folder;
}

static void close_folder(char *folder)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(folder);
}

/* Returns the names from the first case that did not pass, or null. */
static const char *run_together(const char *names, unsigned counts[])
{
	char *folder = open_folder(names);
	int status = run_step(start_body);
	char *begun = case_read(CASE_PROGRESS);

	for (size_t i = status ? 1 : 0; i < strlen(begun); i++, names = after_first(names)) {
		printf("ok   %s: %s\n", program_invocation_short_name, first_case(names)->name);
		counts[PASSED]++;
	}
	if (names && status != STATUS_SKIPPED) {
		printf("redo %s: %s: it failed in a shared process\n",
		       program_invocation_short_name, first_case(names)->name);
		show("stderr", CASE_ERRORS);
	}
	free(begun);
	close_folder(folder);
	return names;
}

/* Only a run in a process of its own can fail a case. */
static void run_cases(const char *names, unsigned counts[])
{
	for (; names; names = after_first(names)) {
		if (after_first(names) && !(names = run_together(names, counts)))
			return;

		char *folder = open_folder(first_case(names)->name);

		counts[run_steps()]++;
		close_folder(folder);
	}
}

static void *run_current(void *unused)
{
	current->run();
	return unused;
}

/* In a group, each case has a new thread, which has no context, and leaves a mark as it begins. */
static void run_bodies(const char *names)
{
	pthread_t thread;

	current = first_case(names);
	if (!after_first(names)) {
		current->run();
		return;
	}

	int progress = open(CASE_PROGRESS, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	for (; names; names = after_first(names)) {
		current = first_case(names);
		EXPECT_EQ(write(progress, ".", 1), 1);
		EXPECT(!pthread_create(&thread, nullptr, run_current, nullptr));
		EXPECT(!pthread_join(thread, nullptr));
	}
}

static bool may_share(const struct test_case *one, const struct test_case *other)
{
	return one->shares && other->shares && one->without_shim == other->without_shim &&
	       !strcmp(one->env ? one->env : "", other->env ? other->env : "");
}

static void print_groups(char **names, int count)
{
	for (int i = 0; i < count; i++) {
		if (!names[i])
			continue;
		fputs(names[i], stdout);
		for (int j = i + 1; j < count; j++) {
			if (names[j] && may_share(first_case(names[i]), first_case(names[j]))) {
				printf(",%s", names[j]);
				names[j] = nullptr;
			}
		}
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	unsigned counts[OUTCOMES] = {};

	if (argc == 3 && !strcmp(argv[1], "--body")) {
		setvbuf(stdout, nullptr, _IOLBF, 0);
		run_bodies(argv[2]);
		return 0;
	}
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (unsigned i = 0; i < case_count; i++)
			puts(cases[i].name);
		return 0;
	}
	if (argc > 1 && !strcmp(argv[1], "--group")) {
		print_groups(argv + 2, argc - 2);
		return 0;
	}
	for (int i = 1; i < argc; i++)
		run_cases(argv[i], counts);
	for (unsigned i = 0; argc == 1 && i < case_count; i++)
		run_cases(cases[i].name, counts);
	printf("%u passed, %u failed, %u skipped\n", counts[PASSED], counts[FAILED],
	       counts[SKIPPED]);
	return counts[FAILED] != 0;
}
