/* What the parts of the harness share. */
#pragma once

#include "tests/support/harness.h"

#define STATUS_SKIPPED 77
/* Not 1, so that a case which expects a plain failure cannot pass by a failed assertion. */
#define STATUS_FAILED 99
#define CASE_OUTPUT "stdout.txt"
#define CASE_ERRORS "stderr.txt"
#define CASE_PROGRESS "progress.txt"
#define CASE_LOG_FOLDER "log"

/* The absolute path of the running case's folder, which its children inherit. */
#define CASE_FOLDER_VARIABLE "TEST_FOLDER"

/* Gives this process the environment that the case asked for. */
void case_set_environment(const struct test_case *test, const char *folder);

/* The files of the case's folder that match, joined. The caller frees the text. */
char *case_read(const char *pattern);

/* asprintf that cannot fail. */
[[gnu::format(printf, 1, 2)]] char *case_format(const char *format, ...);
