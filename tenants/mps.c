#include "tenants/mps.h"

#include "policy/text.h"
#include "tenants/child.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SYSTEM_PIPES "/tmp/nvidia-mps"
/* No socket can lie below this, and a client that finds no daemon runs without MPS. */
#define NO_PIPES "/dev/null"
#define LOGS_VARIABLE "CUDA_MPS_LOG_DIRECTORY"
#define PIPES_LENGTH_MAX                                                                           \
	(sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof("/control_privileged"))

#define QUERY_SECONDS 5
#define ACTION_SECONDS 30
#define POLLS 100
#define POLL_MICROSECONDS 20000

struct answer {
	enum child_end end;
	char text[8 * MPS_PIDS_MAX];
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : nullptr;
}

static const char *assignment(const char *name, const char *value)
{
	char *text;

	return value && asprintf(&text, "%s=%s", name, value) >= 0 ? text : nullptr;
}

/*
 * A daemon outlives the job that starts it and serves others, so it gets none of that job's
 * environment: CUDA_VISIBLE_DEVICES, for one, would renumber the GPUs of every client.
 */
static void control(const char *pipes, const char *option, const char *input, int seconds,
                    struct answer *answer)
{
	const char *environment[] = {
		assignment(MPS_PIPES_VARIABLE, pipes),
		assignment(LOGS_VARIABLE, variable(LOGS_VARIABLE) ?: pipes),
		assignment("PATH", variable("PATH") ?: "/bin:/usr/bin"),
		assignment("LD_LIBRARY_PATH", variable("LD_LIBRARY_PATH")),
		nullptr,
	};
	struct child *child = environment[0] ? malloc(sizeof(*child)) : nullptr;

	*answer = (struct answer){CHILD_NOT_STARTED, ""};
	if (child) {
		child->arguments = (const char *[]){MPS_CONTROL, option, nullptr};
		child->environment = environment;
		child->input = input;
		child->milliseconds = seconds * 1000;
		answer->end = child_run(child);
		snprintf(answer->text, sizeof(answer->text), "%.*s", (int)sizeof(answer->text) - 1,
		         child->output);
	}
	free(child);
	for (size_t i = 0; i < sizeof(environment) / sizeof(*environment); i++)
		free((void *)environment[i]);
}

/* The answer is judged by its text, as the program around us may take the exit status. */
static void probe(struct mps *mps)
{
	struct answer answer;

	control(mps->pipes, nullptr, "get_default_active_thread_percentage\n", QUERY_SECONDS,
	        &answer);
	mps->percentage = strtoul(answer.text, nullptr, 10);
	if (answer.end == CHILD_ENDED)
		mps->state = text_is_digit(answer.text[0]) ? MPS_RUNNING : MPS_ABSENT;
	else
		mps->state = answer.end == CHILD_LATE ? MPS_SILENT : MPS_UNKNOWN;
}

static void await_change(struct mps *mps)
{
	enum mps_state before = mps->state;

	for (int i = 0; i < POLLS && mps->state == before; i++) {
		usleep(i ? POLL_MICROSECONDS : 0);
		probe(mps);
	}
}

static void place(struct mps *mps, enum mps_place where, const struct policy *policy)
{
	struct text path = text_in(mps->pipes, sizeof(mps->pipes));

	mps->place = where;
	if (where == MPS_PRIVATE)
		text_add(&path, "%s/mps-%u", policy->run_dir, geteuid());
	else
		text_add(&path, "%s", mps_pipes_in_use());
}

const char *mps_pipes_in_use(void)
{
	return variable(MPS_PIPES_VARIABLE) ?: SYSTEM_PIPES;
}

/* The run folder may be shared, and a client trusts its daemon. */
static bool is_ours_alone(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Most users never start one, so the daemon's PID file saves them the question. */
static bool find_private(const struct policy *policy, struct mps *mps)
{
	char pid_file[PATH_MAX + sizeof(MPS_CONTROL ".pid")];

	place(mps, MPS_PRIVATE, policy);
	snprintf(pid_file, sizeof(pid_file), "%s/" MPS_CONTROL ".pid", mps->pipes);
	if (variable(MPS_PIPES_VARIABLE) || !is_ours_alone(mps->pipes) ||
	    access(pid_file, F_OK) != 0)
		return false;
	probe(mps);
	return mps->state != MPS_ABSENT;
}

void mps_find(const struct policy *policy, struct mps *mps)
{
	if (find_private(policy, mps))
		return;
	place(mps, variable(MPS_PIPES_VARIABLE) ? MPS_NAMED : MPS_SYSTEM, policy);
	probe(mps);
}

void mps_join(const struct mps *mps)
{
	if (mps->place == MPS_PRIVATE && mps->state != MPS_SILENT)
		setenv(MPS_PIPES_VARIABLE, mps->pipes, true);
}

void mps_steer(const struct policy *policy)
{
	struct mps mps;

	if (policy->mps == POLICY_MPS_OFF)
		setenv(MPS_PIPES_VARIABLE, NO_PIPES, true);
	else if (find_private(policy, &mps))
		mps_join(&mps);
}

bool mps_explain(const struct mps *mps, struct policy_error *error)
{
	if (mps->state == MPS_UNKNOWN)
		return policy_fail(error,
		                   MPS_CONTROL " is not in PATH; it comes with NVIDIA's driver");
	if (mps->state == MPS_SILENT)
		return policy_fail(error, "the MPS daemon in %s did not answer within %d s",
		                   mps->pipes, QUERY_SECONDS);
	return policy_fail(error, "no MPS daemon is running in %s", mps->pipes);
}

static bool make_folder(const struct policy *policy, struct mps *mps, struct policy_error *error)
{
	if (mps->place == MPS_SYSTEM) {
		int folder = policy_open_run_dir(policy, error);

		if (folder < 0)
			return false;
		close(folder);
		place(mps, MPS_PRIVATE, policy);
	}
	if (mps->pipes[0] != '/' || strlen(mps->pipes) > PIPES_LENGTH_MAX)
		return policy_fail(
			error,
			"the pipe folder %s must be an absolute path of at most %zu bytes; set " MPS_PIPES_VARIABLE
			" to one",
			mps->pipes, PIPES_LENGTH_MAX);
	if (mkdir(mps->pipes, 0700) != 0 && errno != EEXIST)
		return policy_fail(error, "cannot create the pipe folder %s: %m", mps->pipes);
	return mps->place == MPS_NAMED || is_ours_alone(mps->pipes) ||
	       policy_fail(error, "%s is not a folder of this user's alone; remove it", mps->pipes);
}

/* Of several that start one at once, all but one are refused, and wait for that one. */
bool mps_start(const struct policy *policy, struct mps *mps, struct policy_error *error)
{
	struct answer answer;

	if (mps->state != MPS_ABSENT)
		return mps->state == MPS_RUNNING || mps_explain(mps, error);
	if (!make_folder(policy, mps, error))
		return false;
	control(mps->pipes, "-d", nullptr, ACTION_SECONDS, &answer);
	await_change(mps);
	answer.text[strcspn(answer.text, "\n")] = '\0';
	return mps->state == MPS_RUNNING ||
	       policy_fail(error, "the MPS daemon did not start%s%.200s; see control.log in %s",
	                   answer.text[0] ? ": " : "", answer.text,
	                   variable(LOGS_VARIABLE) ?: mps->pipes);
}

static void list(const char *pipes, const char *query, struct mps_pids *found)
{
	struct answer answer;
	char *rest = answer.text;

	control(pipes, nullptr, query, QUERY_SECONDS, &answer);
	found->count = 0;
	for (char *line; found->count < MPS_PIDS_MAX && (line = strsep(&rest, "\n"));)
		found->count += text_number(text_trim(line), INT_MAX, &found->pids[found->count]);
}

void mps_list_servers(const char *pipes, struct mps_pids *servers)
{
	list(pipes, "get_server_list\n", servers);
}

void mps_list_clients(const char *pipes, unsigned server, struct mps_pids *clients)
{
	char query[64];

	snprintf(query, sizeof(query), "get_client_list %u\n", server);
	list(pipes, query, clients);
}

bool mps_stop(struct mps *mps, struct policy_error *error)
{
	struct mps_pids servers, clients;
	struct answer answer;

	if (mps->state != MPS_RUNNING)
		return mps->state == MPS_ABSENT || mps_explain(mps, error);
	if (mps->place == MPS_SYSTEM)
		return policy_fail(
			error,
			"the daemon in %s is the system's; to stop it all the same, name that folder in " MPS_PIPES_VARIABLE,
			mps->pipes);
	mps_list_servers(mps->pipes, &servers);
	for (unsigned i = 0; i < servers.count; i++) {
		mps_list_clients(mps->pipes, servers.pids[i], &clients);
		if (clients.count)
			return policy_fail(
				error,
				"process %u still uses MPS; end its clients first, which cushion mps status lists",
				clients.pids[0]);
	}
	control(mps->pipes, nullptr, "quit\n", ACTION_SECONDS, &answer);
	await_change(mps);
	return mps->state == MPS_ABSENT ||
	       policy_fail(error, "the MPS daemon in %s has not quit", mps->pipes);
}

bool mps_server_is_visible(unsigned server, uid_t *owner)
{
	char path[64], name[32] = "";
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%u/comm", server);
	if (stat(path, &status) != 0)
		return false;
	*owner = status.st_uid;

	FILE *file = fopen(path, "re");
	bool has_name = file && fgets(name, sizeof(name), file);

	if (file)
		fclose(file);
	return has_name && text_starts_with(name, "nvidia-cuda-mps");
}

/* In another PID namespace than the daemon's, our PID could be some other client's there. */
static bool serves_us(const char *pipes, unsigned server)
{
	struct mps_pids clients;
	uid_t owner;

	mps_list_clients(pipes, server, &clients);
	for (unsigned i = 0; i < clients.count; i++)
		if (clients.pids[i] == (unsigned)getpid())
			return mps_server_is_visible(server, &owner);
	return false;
}

bool mps_terminate_self(const char *pipes)
{
	struct mps_pids servers;
	struct answer answer;
	char request[64];

	mps_list_servers(pipes, &servers);
	for (unsigned i = 0; i < servers.count; i++) {
		if (!serves_us(pipes, servers.pids[i]))
			continue;
		snprintf(request, sizeof(request), "terminate_client %u %d\n", servers.pids[i],
		         getpid());
		control(pipes, nullptr, request, ACTION_SECONDS, &answer);
		return answer.text[0] == '0';
	}
	return false;
}
