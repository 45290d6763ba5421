#include "policy/syntax.h"

#include "policy/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct scanner {
	const char *at;
	/* `line` is the line of `counted`, which trails `at`. */
	const char *counted;
	unsigned line;
	/* The current name, then its value. */
	char *scratch;
	char *out;
};

/* Besides spaces and tabs, the invisible characters that editors and web pages leave behind. */
static size_t blank_length(const char *at)
{
	static const char *const blanks[] = {
		" ", "\t", "\f", "\v", "\x1a", "\u00a0", "\u200b", "\ufeff",
	};

	for (size_t i = 0; i < sizeof(blanks) / sizeof(*blanks); i++)
		if (text_starts_with(at, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static bool is_continuation(const char *at)
{
	return at[0] == '\\' && at[1] == '\n';
}

static const char *skip_blanks(const char *at)
{
	while (blank_length(at) || is_continuation(at))
		at += is_continuation(at) ? 2 : blank_length(at);
	return at;
}

static const char *skip_name(const char *at)
{
	while (text_is_word(*at))
		at++;
	return at;
}

static const char *skip_export(const char *at)
{
	static const char *const words[] = {"export", "declare -x", "readonly"};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (text_starts_with(at, words[i]) && blank_length(at + strlen(words[i])))
			return skip_blanks(at + strlen(words[i]));
	return at;
}

/* Whether only blanks or a comment are left on the line. */
static bool is_finished(const char *at)
{
	at = skip_blanks(at);
	return !*at || *at == '\n' || *at == '#';
}

static bool starts_assignment(const char *at)
{
	return text_is_word(*at) && *skip_name(at) == '=';
}

/* A semicolon ends a value only where a shell's next command could be an assignment. */
static bool is_separator(const char *at)
{
	if (*at != ';')
		return false;

	const char *next = skip_blanks(at + 1);

	return is_finished(next) || starts_assignment(next) || skip_export(next) != next;
}

static bool is_escape(const char *at)
{
	return at[0] == '\\' && at[1] && strchr("\"\\$`\n", at[1]);
}

/*
 * To Docker a quote is an ordinary character. So a quote in the middle of a value must close on its
 * line, and one that closes on a later line must end the value there.
 */
static const char *closing_quote(const char *opening, bool may_span_lines)
{
	const char *at = opening + 1;
	bool spans_lines = false;

	for (; *at != *opening; at += *opening == '"' && is_escape(at) ? 2 : 1) {
		spans_lines |= *at == '\n';
		if (!*at || (spans_lines && !may_span_lines))
			return nullptr;
	}
	return !spans_lines || is_finished(at + 1) || is_separator(at + 1) ? at : nullptr;
}

static void copy_quoted(struct scanner *scanner, const char *closing)
{
	for (const char *at = scanner->at + 1; at < closing; at++) {
		if (*closing == '"' && is_escape(at) && *++at == '\n')
			continue;
		*scanner->out++ = *at;
	}
	scanner->at = closing + 1;
}

static bool ends_word(const char *at)
{
	return !*at || *at == '\n' || blank_length(at) || is_separator(at);
}

static bool copy_word(struct scanner *scanner, const char *value, struct policy_error *error)
{
	while (!ends_word(scanner->at)) {
		const char *at = scanner->at;
		bool is_quote = *at == '"' || *at == '\'';
		const char *closing = is_quote ? closing_quote(at, scanner->out == value) : nullptr;

		if (closing) {
			copy_quoted(scanner, closing);
			if (*scanner->at == '#')
				break;
		} else if (is_quote && scanner->out == value &&
		           text_starts_with(scanner->scratch, POLICY_PREFIX)) {
			return policy_fail(error, "the value of %.80s has no closing %c",
			                   scanner->scratch, *at);
		} else if (is_continuation(at)) {
			if (text_starts_with(at + 2, POLICY_PREFIX))
				return policy_fail(
					error,
					"the backslash makes the next line part of %.80s; remove it, or quote the value",
					scanner->scratch);
			scanner->at += 2;
		} else {
			scanner->at += at[0] == '\\' && at[1];
			*scanner->out++ = *scanner->at++;
		}
	}
	return true;
}

/* An unquoted value may have several words, as for systemd, unless a shell's `A=1 B=2` is meant. */
static bool copy_value(struct scanner *scanner, struct policy_error *error)
{
	const char *value = scanner->out;

	for (unsigned words = 1;; words++) {
		if (!copy_word(scanner, value, error))
			return false;

		const char *next = skip_blanks(scanner->at);

		if (is_finished(next) || is_separator(next) ||
		    (words == 1 && starts_assignment(next)))
			return true;
		for (; scanner->at < next; scanner->at++)
			if (scanner->out > value && (*scanner->at == ' ' || *scanner->at == '\t'))
				*scanner->out++ = *scanner->at;
	}
}

/* `Environment=CUSHION_SMS=32` belongs in a systemd unit, and must not pass for another's key. */
static bool is_assignment(const char *name, const char *after_name)
{
	return *name && *after_name == '=' && strcmp(name, "Environment") != 0;
}

/* Whether `at` is a key of ours that is not merely being read, as in `$KEY` or `${KEY}`. */
static bool sets_our_key(const char *line, const char *at)
{
	if (at == line)
		return text_starts_with(at, POLICY_PREFIX);
	return strncmp(at, POLICY_PREFIX, strlen(POLICY_PREFIX)) == 0 && !text_is_word(at[-1]) &&
	       at[-1] != '$' && at[-1] != '{';
}

static bool skip_other_line(struct scanner *scanner, struct policy_error *error)
{
	const char *line = scanner->at;

	scanner->at = strchrnul(line, '\n');
	for (const char *at = line; at < scanner->at && !text_starts_with(at, " #"); at++)
		if (sets_our_key(line, at))
			return policy_fail(error, "expected a line of the form %.*s=value",
			                   (int)MIN(skip_name(at) - at, 80), at);
	return true;
}

/* As in `export A B`, where `next` is what follows the name. */
static bool stands_alone(const char *name, const char *next)
{
	if (text_starts_with(name, POLICY_PREFIX) && text_starts_with(next, POLICY_PREFIX))
		return true;
	return *name && (is_finished(next) || *next == ';');
}

static bool scan_statement(struct scanner *scanner, syntax_visitor *visitor, void *context,
                           struct policy_error *error)
{
	const char *name_end = skip_name(scanner->at), *next = skip_blanks(name_end);
	char *name = scanner->scratch;
	char *value = mempcpy(name, scanner->at, name_end - scanner->at);

	*value++ = '\0';
	if (stands_alone(name, next)) {
		scanner->at = next;
		return visitor(context, name, nullptr, scanner->line, error);
	}
	if (!is_assignment(name, next))
		return skip_other_line(scanner, error);

	scanner->at = next + 1;
	scanner->out = value;
	/* `A = x=y` has one value, although `A= x=y` has two. */
	if (next > name_end && !is_finished(scanner->at))
		scanner->at = skip_blanks(scanner->at);
	if (!copy_value(scanner, error))
		return false;
	*scanner->out = '\0';
	return visitor(context, name, value, scanner->line, error);
}

static bool scan_line(struct scanner *scanner, syntax_visitor *visitor, void *context,
                      struct policy_error *error)
{
	/* To systemd, a line that starts with a semicolon is a comment. */
	bool is_comment = *skip_blanks(scanner->at) == ';';

	while (!is_comment && !is_finished(scanner->at)) {
		scanner->at = skip_export(skip_blanks(scanner->at));
		for (; scanner->counted < scanner->at; scanner->counted++)
			scanner->line += *scanner->counted == '\n';
		if (*scanner->at == ';')
			scanner->at++;
		else if (!scan_statement(scanner, visitor, context, error))
			return false;
	}
	scanner->at = strchrnul(skip_blanks(scanner->at), '\n');
	scanner->at += *scanner->at == '\n';
	return true;
}

bool syntax_scan(const char *contents, syntax_visitor *visitor, void *context, unsigned *line,
                 struct policy_error *error)
{
	struct scanner scanner = {
		.at = contents,
		.counted = contents,
		.line = 1,
		.scratch = malloc(strlen(contents) + 2),
	};
	bool good = scanner.scratch;

	if (!good)
		policy_fail(error, "no memory to read the file");
	while (good && *scanner.at)
		good = scan_line(&scanner, visitor, context, error);
	free(scanner.scratch);
	*line = scanner.line;
	return good;
}
