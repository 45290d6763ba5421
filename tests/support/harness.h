/*
 * Test cases for plain programs that link libcuda.so.1, simulated or real.
 *
 *     TEST(default_stream_stays_in_the_cap, .env = "CUSHION_SMS=32")
 *     {
 *             gpu_open(0);
 *             EXPECT_EQ(sms_seen(nullptr), 32);
 *     }
 *
 * The harness supplies main. Each case runs in a fresh process, which is also its working folder's
 * only user, and has its own log and run folders. Its output is shown only if it fails.
 *
 *     PROGRAM [CASE...]          runs the named cases, or all
 *     PROGRAM --list             names them
 *     PROGRAM --group CASE...    joins those that may share a process into one CASE, with commas
 */
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

/* A case whose needs are not met is skipped, visibly. The simulator meets all but the second. */
enum test_need {
	NEEDS_SIMULATOR = 1,
	NEEDS_REAL_GPU = 2,
	/* The simulator then has four, unless the case sets SIM_GPUS. */
	NEEDS_TWO_GPUS = 4,
	/* Every other case runs without MPS. */
	NEEDS_MPS = 8,
};

struct test_case {
	const char *name;
	void (*run)(void);
	/* KEY=value words with spaces between. No CUSHION_ or SIM_ variable is inherited. */
	const char *env;
	/* Runs without the shim, to confirm a fault or a fact about the driver. */
	bool without_shim;
	/* The exit status that passes; 128 + N for signal N. */
	int status;
	unsigned needs;
	/* In seconds; 0 means 60. */
	unsigned timeout;
	/* Runs before and after the case, in its folder but in another process, with no shim. */
	void (*before)(void);
	void (*after)(void);
	/* For cases that share a function; see test_current. */
	long argument;
	/* It needs no fresh process or log. Only `env`, `without_shim` and `argument` go with this.
	 */
	bool shares;
};

/* A new process is slow on a GPU, so there such cases of one program and `env` run in one. */
#define SHARES .shares = true

/* Defines a case; the block that follows is its body. The options are members of test_case. */
#define TEST(name, ...)                                                                            \
	static void name(void);                                                                    \
	TEST_OF(name, name, __VA_ARGS__)                                                           \
	static void name(void)

/* Defines a case that runs an existing function. It takes no semicolon. */
#define TEST_OF(case_name, function, ...)                                                          \
	__attribute__((constructor)) static void register_##case_name(void)                        \
	{                                                                                          \
		test_register(                                                                     \
			(struct test_case){.name = #case_name, .run = function, __VA_ARGS__});     \
	}

void test_register(struct test_case test);
const struct test_case *test_current(void);

bool test_on_simulator(void);

/* The folder that holds cushion and libcushion.so, as an absolute path. */
const char *test_build_folder(void);

[[noreturn, gnu::format(printf, 1, 2)]] void test_skip(const char *format, ...);
[[noreturn, gnu::format(printf, 3, 4)]] void test_fail(const char *file, int line,
                                                       const char *format, ...);

/* These end the case at once, from any thread. */
#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))
#define EXPECT_EQ(actual, wanted)                                                                  \
	test_expect_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(wanted))
#define EXPECT_RESULT(call, wanted) test_expect_result(__FILE__, __LINE__, #call, (call), (wanted))
#define CHECK(call) test_expect_result(__FILE__, __LINE__, #call, (call), CUDA_SUCCESS)

void test_expect_equal(const char *file, int line, const char *text, long long actual,
                       long long wanted);
void test_expect_result(const char *file, int line, const char *text, CUresult actual,
                        CUresult wanted);

/*
 * What the case and its children have written so far. These also work in `after`.
 * A null `event` matches every record, and a null `text` every line.
 */
unsigned log_count(const char *event, const char *text);
unsigned stderr_count(const char *text);

/* The first `key`, at any depth, in the first `event` record. The case fails if there is none. */
long long log_number(const char *event, const char *key);
/* The same for a string, with its JSON escapes left in. It is valid until the next call. */
const char *log_text(const char *event, const char *key);

/* Writes a file, such as a policy, in the case's folder. */
void test_write_file(const char *name, const char *text);
