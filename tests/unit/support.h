/*
 * What the cmocka tests share. Each test runs in an empty folder of its own, which is also its
 * home and its XDG runtime folder, with no CUSHION_ variable set.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* Defines a test and registers it with the main function in support.c. */
#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		test_register(#name, name);                                                        \
	}                                                                                          \
	static void name([[maybe_unused]] void **state)

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("\"%s\" is not in \"%s\"", part, text);                           \
	} while (0)

void test_register(const char *name, CMUnitTestFunction function);

/* The strings that these return last until the test ends. */
[[gnu::format(printf, 1, 2)]] const char *formatted(const char *format, ...);
const char *scratch_path(const char *name);
const char *file_read(const char *path);

void file_write_bytes(const char *path, const void *bytes, size_t length);
void file_write(const char *path, const char *text);
bool file_exists(const char *path);
unsigned file_mode(const char *path);
