/* Assertions. A program with its own main, such as a benchmark, can use them too. */
#include "tests/sim/sim.h"
#include "tests/support/case.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool test_on_simulator(void)
{
	return sim_live;
}

/* Other threads may still be inside the driver, so exit handlers must not run. */
[[noreturn]] static void end_with(int status, const char *format, va_list arguments)
{
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	fflush(nullptr);
	_exit(status);
}

void test_skip(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	end_with(STATUS_SKIPPED, format, arguments);
}

void test_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	end_with(STATUS_FAILED, format, arguments);
}

void test_expect_equal(const char *file, int line, const char *text, long long actual,
                       long long wanted)
{
	if (actual != wanted)
		test_fail(file, line, "%s is %lld, not %lld", text, actual, wanted);
}

static const char *result_name(CUresult result)
{
	const char *name;

	return cuGetErrorName(result, &name) ? "unknown" : name;
}

void test_expect_result(const char *file, int line, const char *text, CUresult actual,
                        CUresult wanted)
{
	if (actual != wanted)
		test_fail(file, line, "%s gave %s (%d), not %s (%d)", text, result_name(actual),
		          actual, result_name(wanted), wanted);
}

char *case_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	EXPECT(vasprintf(&text, format, arguments) >= 0);
	va_end(arguments);
	return text;
}
