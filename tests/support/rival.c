#include "tests/support/rival.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define POLL_US 500
#define BUSY_LIMIT MILLISECONDS(30000)

[[noreturn]] static void serve(struct rival *self)
{
	for (CUcontext context = nullptr;; self->task = nullptr) {
		while (!self->task)
			usleep(POLL_US);
		context = context ?: gpu_open(0);
		self->task(self);
	}
}

struct rival *rival_start(const char *priority, void (*prepare)(void))
{
	struct rival *rival = mmap(nullptr, sizeof(*rival), PROT_READ | PROT_WRITE,
	                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid = rival == MAP_FAILED ? -1 : fork();

	EXPECT(pid >= 0);
	if (pid) {
		rival->pid = pid;
		return rival;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("CUSHION_PRIORITY", priority, true);
	if (prepare)
		prepare();
	serve(rival);
}

void rival_begin(struct rival *rival, rival_task *task)
{
	rival->task = task;
}

void rival_finish(struct rival *rival)
{
	for (; rival->task; usleep(POLL_US))
		if (waitpid(rival->pid, nullptr, WNOHANG))
			FAIL("the rival has ended");
}

void rival_do(struct rival *rival, rival_task *task)
{
	rival_begin(rival, task);
	rival_finish(rival);
}

void rival_kill(struct rival *rival)
{
	EXPECT_EQ(kill(rival->pid, SIGKILL), 0);
	EXPECT_EQ(waitpid(rival->pid, nullptr, 0), rival->pid);
}

CUdeviceptr rival_flag(struct rival *rival)
{
	CUdeviceptr address;

	if (cuMemHostGetDevicePointer(&address, rival, 0)) {
		CHECK(cuMemHostRegister(rival, getpagesize(), CU_MEMHOSTREGISTER_DEVICEMAP));
		CHECK(cuMemHostGetDevicePointer(&address, rival, 0));
	}
	return address;
}

struct kernel_call rival_busy_call(struct rival *self)
{
	CUdeviceptr flag = rival_flag(self);

	/* The last one must have seen its release. */
	CHECK(cuCtxSynchronize());
	self->release = 0;
	return call_wait_flag(flag, flag + offsetof(struct rival, seen), BUSY_LIMIT);
}

void rival_get_busy(struct rival *self)
{
	CHECK(kernel_launch(rival_busy_call(self), nullptr));
}

void rival_loop(struct rival *self)
{
	for (; !self->stop; usleep(POLL_US)) {
		uint64_t taken = time_kernel();

		if (taken > self->longest_ns)
			self->longest_ns = taken;
		self->rounds++;
	}
}

void rival_work(struct rival *self)
{
	CUdeviceptr word = gpu_alloc(4);

	for (; !self->stop; self->rounds++) {
		for (int i = 0; i < 8; i++)
			CHECK(kernel_launch(call_spin_write(word, 1, MICROSECONDS(300)), nullptr));
		CHECK(cuStreamSynchronize(nullptr));
	}
}

void rival_do_nothing(struct rival *)
{
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return MILLISECONDS(1000) * now.tv_sec + now.tv_nsec;
}

uint64_t time_call(struct kernel_call call)
{
	uint64_t start = now_ns();

	CHECK(kernel_launch(call, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	return now_ns() - start;
}

uint64_t time_kernel(void)
{
	return time_call(call_empty());
}

uint64_t time_graph(CUgraphExec exec)
{
	uint64_t start = now_ns();

	CHECK(cuGraphLaunch(exec, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	return now_ns() - start;
}
