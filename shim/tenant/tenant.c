#include "shim/tenant/tenant.h"

#include "policy/keys.h"
#include "shim/log/file.h"
#include "shim/log/log.h"
#include "shim/log/quiet.h"
#include "shim/process.h"
#include "shim/tenant/monitor.h"
#include "shim/tenant/publish.h"
#include "tenants/create.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t record_lock = PTHREAD_MUTEX_INITIALIZER;
/* It takes the writes until there is a file, and for good if none can be made. */
static struct tenant_record unlisted;
static struct tenant_record *record = &unlisted;
static char record_path[PATH_MAX + NAME_MAX + 1];

void tenant_set_health(enum tenant_health trouble, bool is_present)
{
	pthread_mutex_lock(&record_lock);
	if (is_present)
		record->health |= trouble;
	else
		record->health &= ~trouble;
	pthread_mutex_unlock(&record_lock);
}

void tenant_set_ring(const char *name)
{
	pthread_mutex_lock(&record_lock);
	snprintf(record->ring, sizeof(record->ring), "%s", name);
	pthread_mutex_unlock(&record_lock);
}

void tenant_set_table(const struct policy *policy)
{
	char table[POLICY_VALUE_MAX];

	policy_show_value(policy, POLICY_KEY_PARTITIONS, table);
	pthread_mutex_lock(&record_lock);
	snprintf(record->table, sizeof(record->table), "%.*s", TENANT_TEXT_MAX - 1, table);
	record->sm_step = policy->sm_step;
	pthread_mutex_unlock(&record_lock);
}

void tenant_publish(void)
{
	pthread_mutex_lock(&record_lock);
	publish(record);
	pthread_mutex_unlock(&record_lock);
}

struct tenant_mailbox *tenant_mailbox(void)
{
	return &record->mailbox;
}

struct tenant_list tenant_neighbours(void)
{
	struct tenant_list list = {};
	struct policy_error error;
	int folder = policy_open_run_dir(&process_policy, &error);

	if (folder >= 0) {
		tenants_list(folder, &list, &error);
		close(folder);
	}
	return list;
}

static void read_command(char command[TENANT_TEXT_MAX])
{
	int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return;

	ssize_t length = read(file, command, TENANT_TEXT_MAX - 1);

	close(file);
	while (length > 0 && !command[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (!command[i])
			command[i] = ' ';
}

static void describe(struct tenant_record *first)
{
	first->version = TENANT_VERSION;
	first->pid = getpid();
	first->pid_namespace = tenants_pid_namespace(0);
	first->started = time(nullptr);
	first->uid = geteuid();
	gethostname(first->host, sizeof(first->host) - 1);
	read_command(first->command);
	log_file_path(first->log);
}

static bool move_to_file(int folder, struct policy_error *error)
{
	char name[NAME_MAX + 1];
	struct tenant_record *listed = tenants_create(folder, record, name);

	if (!listed)
		return policy_fail(error, "cannot make a file in %s: %m", process_policy.run_dir);
	if (record != &unlisted)
		munmap(record, sizeof(*record));
	record = listed;
	snprintf(record_path, sizeof(record_path), "%s/%s", process_policy.run_dir, name);
	return true;
}

static bool enlist(struct policy_error *error)
{
	int folder = policy_open_run_dir(&process_policy, error);

	if (folder < 0)
		return false;
	tenants_remove_dead(folder);
	pthread_mutex_lock(&record_lock);

	bool listed = move_to_file(folder, error);

	pthread_mutex_unlock(&record_lock);
	close(folder);
	return listed;
}

void tenant_stay_listed(void)
{
	struct policy_error error;

	if (access(record_path, F_OK) != 0)
		enlist(&error);
}

/* Whoever named a folder expects to find the process there. */
static void report_unlisted(const char *reason)
{
	const struct log_field *fields = LOG_FIELDS(LOG_TEXT("reason", reason));

	if (process_policy.origins[POLICY_KEY_RUN_DIR].source == POLICY_FROM_DEFAULT)
		log_event("unlisted", fields);
	else
		log_finding("unlisted", 0, fields,
		            "other tenants and cushion ps cannot see this process: %s", reason);
}

static void forget_in_child(void)
{
	pthread_mutex_init(&record_lock, nullptr);
	record = &unlisted;
}

void tenant_start(void)
{
	struct policy_error error;
	struct quiet quiet;

	quiet_enter(&quiet);
	pthread_atfork(nullptr, nullptr, forget_in_child);
	describe(&unlisted);
	tenant_set_table(&process_policy);
	if (!enlist(&error))
		report_unlisted(error.message);
	monitor_start();
	quiet_leave(&quiet);
}

/* The mapping stays, since other threads may still write to it. */
[[gnu::destructor]] static void delist(void)
{
	if (record != &unlisted && unlisted.pid == (uint32_t)getpid())
		unlink(record_path);
}
