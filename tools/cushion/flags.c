/*
 * Turns the key table into command-line flags.
 */
#include "tools/cushion/command.h"

#include <stdlib.h>
#include <string.h>

/* getopt_long returns this plus the key, which no short option can equal. */
#define FIRST_KEY 256
#define OWN_OPTION 1

static void list_options(struct option options[POLICY_KEY_COUNT + 3], const char *own)
{
	for (int id = 0; id < POLICY_KEY_COUNT; id++)
		options[id] = (struct option){
			.name = policy_keys[id].flag,
			.has_arg = policy_keys[id].argument ? required_argument : optional_argument,
			.val = FIRST_KEY + id,
		};
	options[POLICY_KEY_COUNT] = (struct option){.name = "help", .val = 'h'};
	options[POLICY_KEY_COUNT + 1] =
		(struct option){own, required_argument, nullptr, OWN_OPTION};
	options[POLICY_KEY_COUNT + 2] = (struct option){};
}

void flags_complain_of_unknown(const char *command, const char *word, const struct option *options)
{
	char name[POLICY_NAME_MAX];
	const char *start = word + strspn(word, "-");
	struct text_guess guess = {.word = name};

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(start, "="), start);
	for (; options->name; options++)
		text_guess_offer(&guess, options->name);
	if (text_guess_is_close(&guess))
		complain("unknown option %s; did you mean --%s?", word, guess.best);
	else
		complain("unknown option %s; see cushion %s --help", word, command);
}

/* getopt takes the -- before the program for a value, as in --trace -- PROGRAM. */
static bool lacks_value(int option)
{
	return option == ':' || (optarg && !strcmp(optarg, "--"));
}

int flags_parse_beside(int argc, char **argv, struct policy_flags *flags, const char *name,
                       const char **value)
{
	struct option options[POLICY_KEY_COUNT + 3];

	list_options(options, name);
	for (;;) {
		const char *argument = argv[optind];
		/* "+" stops at the first operand, so the program keeps its own flags. */
		int option = getopt_long(argc, argv, "+:f:h", options, nullptr);

		if (option == -1)
			return optind;
		if (option == 'h')
			exit(help_print(argv[0]));
		if (option == '?') {
			flags_complain_of_unknown(argv[0], argument, options);
			return -1;
		}
		if (lacks_value(option)) {
			complain("%s needs a value; see cushion %s --help", argument, argv[0]);
			return -1;
		}
		if (value && option == OWN_OPTION)
			*value = optarg;
		else
			flags->values[option == 'f' ? POLICY_KEY_POLICY : option - FIRST_KEY] =
				optarg ?: "1";
	}
}

int flags_parse(int argc, char **argv, struct policy_flags *flags)
{
	return flags_parse_beside(argc, argv, flags, nullptr, nullptr);
}

bool flags_are_all(int argc, char **argv)
{
	return optind >= argc ||
	       complain("%s takes only options, and %s is none", argv[0], argv[optind]);
}
