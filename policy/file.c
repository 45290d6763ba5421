#include "policy/file.h"

#include "policy/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool names_a_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/") ||
	       text_equal(path, "/dev/stdin");
}

/* Reads one byte more than a policy may have, so that the caller sees an oversized one. */
static ssize_t read_all(const char *path, char *contents)
{
	int file = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	ssize_t length = 0, added;

	if (file < 0)
		return -1;
	do {
		added = TEMP_FAILURE_RETRY(
			read(file, contents + length, POLICY_FILE_MAX + 1 - length));
		length += added;
	} while (added > 0 && length <= POLICY_FILE_MAX);
	close(file);
	return added < 0 ? -1 : length;
}

static void unify_line_ends(char *contents)
{
	char *out = contents;

	for (const char *in = contents; *in; in++)
		if (*in != '\r')
			*out++ = *in;
		else if (in[1] != '\n')
			*out++ = '\n';
	*out = '\0';
}

static bool read_text(const char *path, char *contents, struct policy_error *error)
{
	ssize_t length = read_all(path, contents);

	if (length < 0)
		return policy_fail(error, "cannot read the policy file %s: %m", path);
	if (length > POLICY_FILE_MAX)
		return policy_fail(
			error, "%s: larger than 1 MiB, which is too large for a policy file", path);
	contents[length] = '\0';
	if (text_starts_with(contents, "\xff\xfe") || text_starts_with(contents, "\xfe\xff"))
		return policy_fail(error, "%s: the file is UTF-16; save it as UTF-8", path);
	if (strlen(contents) < (size_t)length)
		return policy_fail(
			error,
			"%s: has a NUL byte at offset %zu, so it is binary or UTF-16; save it as UTF-8 text",
			path, strlen(contents));
	unify_line_ends(contents);
	return true;
}

char *policy_read_file(struct policy *policy, bool accept_pipe, struct policy_error *error)
{
	struct stat status;
	bool is_pipe = stat(policy->file, &status) == 0 && S_ISFIFO(status.st_mode);

	policy->file_is_transient = is_pipe || names_a_descriptor(policy->file);
	if (is_pipe && !accept_pipe) {
		policy_fail(
			error,
			"%s: a pipe can be read only once; use a regular file, or cushion run -f",
			policy->file);
		return nullptr;
	}

	char *contents = malloc(POLICY_FILE_MAX + 1);

	if (!contents)
		policy_fail(error, "no memory to read the policy file %s", policy->file);
	else if (read_text(policy->file, contents, error))
		return contents;
	free(contents);
	return nullptr;
}
