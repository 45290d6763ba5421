#include "tests/unit/support.h"

#include "policy/keys.h"

#include <errno.h>
#include <ftw.h>
#include <utlist.h>

static struct CMUnitTest tests[64];
static size_t test_count;
static char scratch[PATH_MAX], origin[PATH_MAX];

static struct kept {
	struct kept *next;
	char *text;
} *kept_strings;

static const char *keep(char *text)
{
	struct kept *kept = malloc(sizeof(*kept));

	if (!kept || !text)
		abort();
	kept->text = text;
	LL_PREPEND(kept_strings, kept);
	return text;
}

static void clear_our_variables(void)
{
	for (char **entry = environ; *entry;) {
		if (text_starts_with(*entry, POLICY_PREFIX)) {
			unsetenv(formatted("%.*s", (int)strcspn(*entry, "="), *entry));
			entry = environ;
		} else {
			entry++;
		}
	}
}

static int scratch_enter(void **)
{
	snprintf(scratch, sizeof(scratch), "/tmp/scratch-XXXXXX");
	if (!getcwd(origin, sizeof(origin)) || !mkdtemp(scratch) || chdir(scratch) != 0)
		return -1;
	clear_our_variables();
	unsetenv("XDG_STATE_HOME");
	return setenv("HOME", scratch, true) || setenv("XDG_RUNTIME_DIR", scratch, true);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int scratch_leave(void **)
{
	while (kept_strings) {
		struct kept *first = kept_strings;

		kept_strings = first->next;
		free(first->text);
		free(first);
	}
	return chdir(origin) || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *formatted(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return keep(length < 0 ? nullptr : text);
}

const char *scratch_path(const char *name)
{
	return formatted("%s/%s", scratch, name);
}

const char *file_read(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = nullptr;
	size_t size = 0;

	if (!file) {
		fail_msg("cannot read %s", path);
		return "";
	}

	bool is_empty = getdelim(&text, &size, '\0', file) < 0;

	fclose(file);
	keep(text);
	return is_empty ? "" : text;
}

void file_write_bytes(const char *path, const void *bytes, size_t length)
{
	FILE *file = fopen(path, "we");

	assert_true(file && fwrite(bytes, 1, length, file) == length);
	assert_true(file && fclose(file) == 0);
}

void file_write(const char *path, const char *text)
{
	file_write_bytes(path, text, strlen(text));
}

bool file_exists(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0;
}

unsigned file_mode(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_mode & ALLPERMS;
}

void test_register(const char *name, CMUnitTestFunction function)
{
	if (test_count == COUNT(tests))
		abort();
	tests[test_count++] = (struct CMUnitTest){.name = name,
	                                          .test_func = function,
	                                          .setup_func = scratch_enter,
	                                          .teardown_func = scratch_leave};
}

int main(void)
{
	return _cmocka_run_group_tests(program_invocation_short_name, tests, test_count, nullptr,
	                               nullptr);
}
