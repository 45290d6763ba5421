/* What CUDA, MPS and Cushion need of the host: folders, limits and a daemon that answers. */
#include "tenants/mps.h"
#include "tools/cushion/doctor/stage.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LOCKED_MIB_WANTED 64
#define SHARED_MIB_WANTED 256
#define FILES_WANTED_UNDER_MPS 4096
/* Newer drivers take 60. */
#define MPS_CLIENTS_MAX 48
#define PERCENTAGE_VARIABLE "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"

static void check_folders(const struct policy *policy)
{
	struct policy_error error;
	char path[PATH_MAX];
	int folder = policy_open_run_dir(policy, &error);

	if (folder < 0) {
		say_problem(
			"Priorities, memory caps and cushion ps need a writable CUSHION_RUN_DIR",
			"Run folder: %s", error.message);
	} else {
		say_ok("Run folder: %s", policy->run_dir);
		close(folder);
	}
	folder = policy_open_log_dir(policy, path, &error);
	if (folder < 0)
		say_warning("Programs will run, but leave no log until CUSHION_LOG_DIR is writable",
		            "Log folder: %s", error.message);
	else
		close(folder);
}

static unsigned long long limit_of(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static void check_limits(bool uses_mps)
{
	if (limit_of(RLIMIT_MEMLOCK) >> 20 < LOCKED_MIB_WANTED)
		say_warning(
			"ulimit -l unlimited, or docker run --ulimit memlock=-1",
			"Locked memory: limited to %llu KiB, too little for NCCL or MPI over InfiniBand",
			limit_of(RLIMIT_MEMLOCK) >> 10);
	else
		say_ok("Locked memory: at least %d MiB may be locked", LOCKED_MIB_WANTED);
	if (limit_of(RLIMIT_AS) != RLIM_INFINITY)
		say_warning(
			"ulimit -v unlimited",
			"Address space: limited to %llu MiB, and CUDA reserves far more than it uses",
			limit_of(RLIMIT_AS) >> 20);
	if (uses_mps && limit_of(RLIMIT_NOFILE) < FILES_WANTED_UNDER_MPS)
		say_warning("ulimit -n 16384, also before the daemon is started",
		            "Open files: limited to %llu, which many MPS clients can use up",
		            limit_of(RLIMIT_NOFILE));
}

static void check_shared_memory(bool uses_mps)
{
	static const char fix[] =
		"Enlarge or clear /dev/shm; with Docker, pass --ipc=host or --shm-size=8g";
	struct statvfs mount = {};
	bool is_usable = access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &mount) == 0;
	unsigned long long mib = is_usable ? mount.f_bavail * mount.f_frsize >> 20 : 0;

	if (mib >= SHARED_MIB_WANTED)
		say_ok("Shared memory: %llu MiB free in /dev/shm", mib);
	else if (uses_mps)
		say_problem(
			fix,
			"Shared memory: only %llu MiB free in /dev/shm, so MPS clients can fail to connect or to map host memory",
			mib);
	else
		say_warning(
			fix,
			"Shared memory: only %llu MiB free in /dev/shm, which data loaders, NCCL and MPS use",
			mib);
}

static void check_server(const struct mps *mps, unsigned server)
{
	static struct mps_pids clients;
	uid_t owner;

	mps_list_clients(mps->pipes, server, &clients);
	if (clients.count && mps_server_is_visible(server, &owner) && owner != getuid())
		say_warning(
			"Use a daemon of your own, by naming a folder in " MPS_PIPES_VARIABLE
			" for cushion mps start and your programs",
			"MPS: server %u belongs to user %u; unless it serves several users, your programs wait until its clients end",
			server, owner);
	if (clients.count >= MPS_CLIENTS_MAX)
		say_warning("End some clients, or use CUSHION_MPS=off",
		            "MPS: server %u has %u clients, and a GPU takes 48 to 60", server,
		            clients.count);
}

static void check_daemon(const struct policy *policy, const struct mps *mps)
{
	static struct mps_pids servers;

	say_ok("MPS: the daemon in %s answers", mps->pipes);
	if (policy_limits_sms(policy) && (mps->percentage < 100 || getenv(PERCENTAGE_VARIABLE)))
		say_warning(
			"Unset " PERCENTAGE_VARIABLE ", and leave the daemon's default at 100",
			"MPS: a thread percentage is set, which can widen Cushion's partitions");
	mps_list_servers(mps->pipes, &servers);
	for (unsigned i = 0; i < servers.count; i++)
		check_server(mps, servers.pids[i]);
}

static void check_mps(const struct policy *policy, const struct mps *mps)
{
	bool starts = policy->mps == POLICY_MPS_START;
	struct policy_error why;

	mps_explain(mps, &why);
	if (mps->state == MPS_RUNNING)
		check_daemon(policy, mps);
	else if (mps->state == MPS_SILENT)
		say_problem(
			"Kill that daemon and its servers, and start another; CUSHION_MPS=off avoids it meanwhile",
			"MPS: %s, and programs that use it would hang", why.message);
	else if (starts && mps->state == MPS_UNKNOWN)
		say_problem("Install it, or use CUSHION_MPS=join", "MPS: %s", why.message);
	else if (starts)
		say_ok("MPS: no daemon is running yet; the first program will start one");
	else if (policy->partition_count > 1)
		say_warning("Set CUSHION_MPS=start, or run cushion mps start",
		            "MPS: %s; without it, the partitions' tenants take turns", why.message);
	else
		say_note("MPS: %s", why.message);
}

bool stage_host(const struct patient *patient)
{
	const struct policy *policy = &patient->policy;
	static struct mps mps = {.state = MPS_ABSENT};

	say_step("opening the run and log folders");
	check_folders(policy);
	say_step("asking the MPS daemon");
	if (policy->mps == POLICY_MPS_OFF) {
		say_note("MPS: CUSHION_MPS is off, so processes take turns on a GPU");
	} else {
		mps_find(policy, &mps);
		check_mps(policy, &mps);
	}

	bool uses_mps = mps.state == MPS_RUNNING || policy->mps == POLICY_MPS_START;

	check_limits(uses_mps);
	check_shared_memory(uses_mps);
	return mps.state != MPS_SILENT;
}
