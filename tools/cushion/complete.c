/*
 * cushion --complete WORD...: answers the shells' completion scripts from the tables.
 *
 * The last word is the one being typed. The first line printed is the place of PROGRAM among the
 * words, from 1, or 0 if they have not reached it. Then come the candidates; none means files.
 */
#include "tools/cushion/command.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static void offer(const char *typed, const char *dashes, const char *word, size_t length)
{
	char candidate[POLICY_NAME_MAX];

	snprintf(candidate, sizeof(candidate), "%s%.*s", dashes, (int)length, word);
	if (!strncmp(candidate, typed, strlen(typed)))
		puts(candidate);
}

static void offer_commands(const char *typed)
{
	for (const struct command *command = commands; command->name; command++)
		offer(typed, "", command->name, strlen(command->name));
	offer(typed, "--", "version", strlen("version"));
}

static void offer_options(const char *typed, const struct command *command)
{
	EACH_NOTE(note, command) {
		const char *flag = strstr(note->usage, "--");

		offer(typed, "", flag, strcspn(flag, " "));
	}
	if (command_takes_keys(command))
		for (int id = 0; id < POLICY_KEY_COUNT; id++)
			offer(typed, "--", policy_keys[id].flag, strlen(policy_keys[id].flag));
}

/* Those that come first, as in start|stop|status. */
static void offer_actions(const char *typed, const struct command *command)
{
	size_t length;

	for (const char *at = command->arguments; (length = strspn(at, LETTERS));
	     at += length + (at[length] == '|'))
		offer(typed, "", at, length);
}

/* Only values that are plain words; the others are examples. */
static void offer_values(const char *typed, const struct policy_key *key)
{
	if (strstr(key->values, "a path"))
		return;
	for (const char *at = key->values; (at = strchr(at, '`')); at++) {
		size_t length = strspn(at + 1, LETTERS);

		if (length && at[length + 1] == '`')
			offer(typed, "", at + 1, length);
	}
}

static const struct policy_key *key_awaiting_value(const char *word)
{
	if (!strcmp(word, "-f"))
		return &policy_keys[POLICY_KEY_POLICY];
	for (const struct policy_key *key = policy_keys; key < policy_keys + POLICY_KEY_COUNT;
	     key++)
		if (key->argument && !strncmp(word, "--", 2) && !strcmp(word + 2, key->flag))
			return key;
	return nullptr;
}

/* Bash makes each of these a word of its own. */
static bool is_joint(const char *word)
{
	return !strcmp(word, "=") || !strcmp(word, ":");
}

static int find_program(char **words, int count)
{
	for (int i = 1; i < count; i++) {
		bool is_value = key_awaiting_value(words[i - 1]) || is_joint(words[i - 1]) ||
		                is_joint(words[i]);

		if (!strcmp(words[i - 1], "--") || (words[i][0] != '-' && !is_value))
			return i + 1;
	}
	return 0;
}

static void offer_arguments(const struct command *command, char **words, int count)
{
	const char *typed = words[count - 1], *before = words[count - 2];
	const struct policy_key *key =
		key_awaiting_value(count > 2 && is_joint(before) ? words[count - 3] : before);

	if (key)
		offer_values(typed, key);
	else if (typed[0] == '-')
		offer_options(typed, command);
	else if (count == 2)
		offer_actions(typed, command);
}

int complete_main(int count, char **words)
{
	const struct command *command = count > 1 ? command_find(words[0]) : nullptr;
	bool has_program = command && strstr(command->arguments, "PROGRAM");
	int program = has_program ? find_program(words, count) : 0;

	printf("%d\n", program);
	if (count == 1)
		offer_commands(words[0]);
	else if (command && !program)
		offer_arguments(command, words, count);
	return finish_output(EXIT_SUCCESS);
}
