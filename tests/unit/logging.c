#include "tests/unit/logging.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>

#define ALL_LOGS LOG_FOLDER "/*.jsonl"

void open_log(void)
{
	const struct log_field *gpus[] = {
		LOG_FIELDS(LOG_TEXT("name", "H100"), LOG_NUMBER("granted", 32))};

	log_open(&policy, 13000, gpus, 1);
}

static int run(bool logged, void (*body)(void))
{
	int status;

	fflush(nullptr);

	pid_t child = fork();

	if (child == 0) {
		dup2(open("stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
		signal(SIGPIPE, SIG_DFL);
		signal(SIGXFSZ, SIG_DFL);
		if (logged)
			open_log();
		body();
		exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int run_child(void (*body)(void))
{
	return run(false, body);
}

int run_logged(void (*body)(void))
{
	assert_loads("CUSHION_SMS=32\nCUSHION_LOG_DIR=" LOG_FOLDER);
	return run(true, body);
}

size_t count_files(const char *pattern)
{
	glob_t found = {};
	size_t count = glob(pattern, 0, nullptr, &found) == 0 ? found.gl_pathc : 0;

	globfree(&found);
	return count;
}

const char *first_log(void)
{
	glob_t found;

	assert_int_equal(glob(ALL_LOGS, 0, nullptr, &found), 0);

	const char *path = formatted("%s", found.gl_pathv[0]);

	globfree(&found);
	return path;
}

static void collect(const char *line, const char *event, json_t *found)
{
	for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
		json_error_t error;
		json_t *record = json_loadb(line, end - line, JSON_REJECT_DUPLICATES, &error);

		if (!record)
			fail_msg("%s in %.200s", error.text, line);
		if (strcmp(json_string_value(json_object_get(record, "event")), event) == 0)
			json_array_append(found, record);
		json_decref(record);
	}
	assert_string_equal(line, "");
}

json_t *records(const char *event)
{
	static json_t *found;
	glob_t logs;

	json_decref(found);
	found = json_array();
	assert_int_equal(glob(ALL_LOGS, 0, nullptr, &logs), 0);
	for (size_t i = 0; i < logs.gl_pathc; i++)
		collect(file_read(logs.gl_pathv[i]), event, found);
	globfree(&logs);
	return found;
}

size_t count_records(const char *event)
{
	return json_array_size(records(event));
}

const char *text_in_record(const char *event, const char *key)
{
	return json_string_value(json_object_get(json_array_get(records(event), 0), key))
	               ?: "(absent)";
}

long long number_in_record(const char *event, const char *key)
{
	return json_integer_value(json_object_get(json_array_get(records(event), 0), key));
}
