#include "shim/log/start.h"

#include "policy/job.h"
#include "policy/keys.h"
#include "shim/log/record.h"

#include <string.h>
#include <unistd.h>

#define COMMAND_MAX 4096

static void add_command(struct record *record)
{
	char words[COMMAND_MAX + 1] = "";
	FILE *file = fopen("/proc/self/cmdline", "re");

	if (!file)
		return;

	size_t length = fread(words, 1, COMMAND_MAX, file);

	fclose(file);
	record_open(record, "command", '[');
	for (const char *word = words; word < words + length; word += strlen(word) + 1)
		record_text(record, nullptr, word);
	record_close(record, ']');
}

static void add_process(struct record *record)
{
	char host[HOST_NAME_MAX + 1];

	record_number(record, "pid", getpid());
	if (gethostname(host, sizeof(host)) == 0)
		record_text(record, "host", host);
	add_command(record);
}

static void add_if_known(struct record *record, const char *key, int number)
{
	if (number >= 0)
		record_number(record, key, number);
}

static void add_job(struct record *record)
{
	struct job job = job_from_environment();

	record_text(record, "job", job.id);
	record_text(record, "step", job.step);
	add_if_known(record, "rank", job.rank);
	add_if_known(record, "ranks", job.ranks);
	add_if_known(record, "local_rank", job.local_rank);
}

static void add_policy(struct record *record, const struct policy *policy)
{
	char buffer[POLICY_VALUE_MAX];

	record_open(record, "policy", '{');
	for (int id = 0; id < POLICY_KEY_COUNT; id++) {
		record_open(record, policy_keys[id].name, '{');
		record_text(record, "value", policy_show_value(policy, id, buffer));
		record_text(record, "origin", policy_show_origin(policy, id, buffer));
		record_close(record, '}');
	}
	record_close(record, '}');
	if (policy->warning[0])
		record_text(record, "warning", policy->warning);
}

char *log_start_line(const struct policy *policy, int driver_version,
                     const struct log_field *const gpus[], int gpu_count)
{
	struct record record;

	if (!record_begin(&record, "start"))
		return nullptr;
	record_text(&record, "format", RECORD_FORMAT);
	record_number(&record, "version", LOG_VERSION);
	record_text(&record, "cushion", CUSHION_VERSION);
	add_process(&record);
	add_job(&record);
	record_number(&record, "driver", driver_version);
	add_policy(&record, policy);
	record_open(&record, "gpus", '[');
	for (int i = 0; i < gpu_count; i++) {
		record_open(&record, nullptr, '{');
		record_fields(&record, gpus[i]);
		record_close(&record, '}');
	}
	record_close(&record, ']');
	return record_finish(&record);
}
