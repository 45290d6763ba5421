#include "shim/log/console.h"

#include "policy/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static bool started_without_stderr;
static _Atomic unsigned findings;

/* After `program 2>&-`, descriptor 2 is the first file that the program opens. */
[[gnu::constructor]] static void note_stderr(void)
{
	int saved_errno = errno;

	started_without_stderr = fcntl(STDERR_FILENO, F_GETFD) < 0;
	errno = saved_errno;
}

/* A redirected stderr is inherited by children; one that is not is some file of the program's. */
static bool has_stderr(void)
{
	return !started_without_stderr && fcntl(STDERR_FILENO, F_GETFD) == 0;
}

void console_print(const char *message)
{
	/* A write of this size is not mixed with those of other processes on the same pipe. */
	char buffer[PIPE_BUF];
	struct text line = text_in(buffer, sizeof(buffer));

	if (!has_stderr())
		return;
	text_add(&line, "cushion: ");
	text_add_printable(&line, message);
	buffer[line.length] = '\n';
	TEMP_FAILURE_RETRY(write(STDERR_FILENO, buffer, line.length + 1));
}

void console_print_finding(const char *message)
{
	unsigned earlier = atomic_fetch_add(&findings, 1);

	if (earlier < CONSOLE_FINDINGS_MAX)
		console_print(message);
	else if (earlier == CONSOLE_FINDINGS_MAX)
		console_print(
			"further findings go only to the log; cushion check shows its folder");
}

void console_forget(void)
{
	findings = 0;
}
