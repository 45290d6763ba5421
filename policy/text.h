/*
 * Text helpers that ignore the locale, which belongs to the program.
 */
#pragma once

#include "policy/policy.h"

#include <stdarg.h>

/* A string in the caller's buffer. What does not fit is dropped, and `cut` says so. */
struct text {
	char *data;
	size_t size;
	size_t length;
	bool cut;
};

struct text text_in(char *buffer, size_t size);
[[gnu::format(printf, 2, 3)]] void text_add(struct text *text, const char *format, ...);

/* Appends `string` with control characters and invalid UTF-8 spelled as \xNN. */
void text_add_printable(struct text *text, const char *string);

/* The length of the UTF-8 character at `string`, or 0 if it is invalid or a control character. */
size_t text_printable_length(const char *string);

/* Comparisons take ASCII letters of either case as equal. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *string, const char *prefix);

/* Reads a whole string of decimal digits that is at most `max`. */
bool text_number(const char *string, unsigned max, unsigned *number);

/* Cuts spaces and tabs off both ends, in place. */
char *text_trim(char *string);

/* Finds which of several candidates a mistyped word is nearest to. */
struct text_guess {
	const char *word;
	const char *best;
	unsigned distance;
};

void text_guess_offer(struct text_guess *guess, const char *candidate);

/* Whether the best is worth suggesting. Any short word is two edits from many others. */
bool text_guess_is_close(const struct text_guess *guess);

/* Sets the message, made printable, and returns false. The old message may be an argument. */
[[gnu::format(printf, 2, 3)]] bool policy_fail(struct policy_error *error, const char *format, ...);

static inline bool text_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline char text_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static inline bool text_is_word(char c)
{
	return text_is_digit(c) || c == '_' || (text_lower(c) >= 'a' && text_lower(c) <= 'z');
}
