/*
 * cushion --manual: fills in a man page from the tables. It copies its input, and replaces the
 * lines @COMMANDS@, @OPTIONS@ and @KEYS@.
 */
#include "tools/cushion/command.h"

#include <stdlib.h>
#include <string.h>

/* What stands between backquotes becomes bold. */
static void print_line(const char *text)
{
	bool is_bold = false;

	fputs("\\&", stdout);
	for (; *text; text++) {
		if (*text == '`')
			fputs((is_bold = !is_bold) ? "\\fB" : "\\fR", stdout);
		else if (*text == '-')
			fputs("\\-", stdout);
		else
			putchar(*text == '\n' ? ' ' : *text);
	}
	putchar('\n');
}

static void print_entry(const char *term, const char *meaning, const char *values)
{
	puts(".TP");
	print_line(term);
	print_line(meaning);
	if (values) {
		puts(".br\nValues:");
		print_line(values);
	}
}

static void print_commands(void)
{
	char term[1024];

	for (const struct command *command = commands; command->name; command++) {
		snprintf(term, sizeof(term), "`cushion %s` %s", command->name, command->arguments);
		print_entry(term, command->summary, nullptr);
		if (!command->notes)
			continue;
		puts(".RS");
		EACH_NOTE(note, command)
			print_entry(note->usage, note->meaning, nullptr);
		puts(".RE");
	}
}

static void print_keys(bool as_options)
{
	char term[1024];

	for (int id = 0; id < POLICY_KEY_COUNT; id++) {
		const struct policy_key *key = &policy_keys[id];

		if (as_options)
			snprintf(term, sizeof(term), "%s`--%s` %s",
			         id == POLICY_KEY_POLICY ? "`-f`, " : "", key->flag,
			         key->argument ?: "\\&");
		else
			snprintf(term, sizeof(term), "`%s`", key->name);
		print_entry(term, key->meaning, key->values);
	}
}

int manual_main(void)
{
	char line[1024];

	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "@COMMANDS@\n"))
			print_commands();
		else if (!strcmp(line, "@OPTIONS@\n"))
			print_keys(true);
		else if (!strcmp(line, "@KEYS@\n"))
			print_keys(false);
		else
			fputs(line, stdout);
	}
	return finish_output(EXIT_SUCCESS);
}
