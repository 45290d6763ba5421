#include "tests/scenarios/common/stalls.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

/* The driver loads a kernel at its first launch, and may wait for running ones to do so. */
struct stall stall_new(void)
{
	volatile uint32_t *words = gpu_alloc_host(2 * sizeof(*words));
	struct stall stall = {
		.spinner = call_wait_flag(gpu_address(words), gpu_address(words + 1), STALL_LIMIT),
		.filler = call_empty(),
		.flag = words,
	};

	*stall.flag = 1;
	CHECK(kernel_launch(stall.spinner, nullptr));
	CHECK(kernel_launch(stall.filler, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	*stall.flag = 0;
	return stall;
}

struct stall stall_of_collective(void)
{
	struct barrier_state *state = gpu_alloc_host(sizeof(*state));

	state->arrived = BARRIER_PEER_MISSING;
	return (struct stall){
		.spinner = call_nccl(gpu_address(state), 1, STALL_LIMIT),
		.flag = &state->arrived,
	};
}

void stall_release(const struct stall *stall)
{
	__atomic_store_n(stall->flag, 1, __ATOMIC_RELEASE);
}

struct release {
	struct stall stall;
	unsigned earlier_hangs;
};

static void *release_later(void *argument)
{
	struct release *release = argument;

	while (log_count("hang", nullptr) == release->earlier_hangs)
		usleep(20000);
	stall_release(&release->stall);
	free(release);
	return nullptr;
}

void stall_release_when_reported(const struct stall *stall)
{
	struct release *release = malloc(sizeof(*release));
	pthread_t thread;

	EXPECT(release);
	*release = (struct release){*stall, log_count("hang", nullptr)};
	EXPECT_EQ(pthread_create(&thread, nullptr, release_later, release), 0);
	pthread_detach(thread);
}

void launch_times(struct kernel_call call, unsigned count, CUstream stream)
{
	CUfunction function =
		kernel_libraries_exist() ? launchable(&call) : kernel_function(call.kernel);

	while (count--)
		CHECK(kernel_launch_function(function, call, stream));
}

const char *cushion_on(const char *arguments, pid_t pid)
{
	return output_of("unset LD_PRELOAD; '%s/cushion' %s %d", test_build_folder(), arguments,
	                 pid);
}

pid_t child_start(void (*work)(void))
{
	fflush(nullptr);

	pid_t pid = fork();

	EXPECT(pid >= 0);
	if (pid)
		return pid;
	gpu_open(0);
	work();
	exit(0);
}

int child_status(pid_t pid)
{
	int status;

	EXPECT_EQ(waitpid(pid, &status, 0), pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
