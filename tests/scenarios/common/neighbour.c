#include "tests/scenarios/common/neighbour.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void serve(int socket)
{
	char request;

	gpu_open(0);
	while (read(socket, &request, 1) == 1) {
		struct sm_record sms = sms_record(nullptr);

		EXPECT_EQ(write(socket, &sms, sizeof(sms)), sizeof(sms));
	}
	_exit(0);
}

struct neighbour neighbour_start(const char *partition, void (*prepare)(void))
{
	int ends[2];

	EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	pid_t pid = fork();

	EXPECT(pid >= 0);
	close(ends[pid == 0 ? 0 : 1]);
	if (pid)
		return (struct neighbour){.pid = pid, .socket = ends[0]};
	if (partition)
		setenv("CUSHION_PARTITION", partition, 1);
	if (prepare)
		prepare();
	serve(ends[1]);
	abort();
}

unsigned neighbour_sms(struct neighbour *neighbour)
{
	ssize_t size = sizeof(neighbour->sms);

	if (send(neighbour->socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    recv(neighbour->socket, &neighbour->sms, size, MSG_WAITALL) != size)
		return 0;
	return sm_record_count(&neighbour->sms);
}

bool neighbour_lives(const struct neighbour *neighbour)
{
	EXPECT_EQ(waitpid(neighbour->pid, nullptr, WNOHANG), 0);
	return true;
}

void neighbour_kill(const struct neighbour *neighbour)
{
	EXPECT_EQ(kill(neighbour->pid, SIGKILL), 0);
	EXPECT_EQ(waitpid(neighbour->pid, nullptr, 0), neighbour->pid);
	close(neighbour->socket);
}

int neighbour_status(const struct neighbour *neighbour)
{
	int status;

	EXPECT_EQ(waitpid(neighbour->pid, &status, 0), neighbour->pid);
	EXPECT(WIFEXITED(status));
	return WEXITSTATUS(status);
}

void enter_container(void)
{
	EXPECT_EQ(unshare(CLONE_NEWPID), 0);
	pid_t pid = fork();
	FILE *file = pid ? fopen("outside", "we") : nullptr;

	if (!pid)
		return;
	EXPECT(file && fprintf(file, "%d", pid) > 0 && !fclose(file));
	pause();
}

void skip_without_containers(void)
{
	if (unshare(CLONE_NEWPID))
		test_skip("cannot make a PID namespace");
}
