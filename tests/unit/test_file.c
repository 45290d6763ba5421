#include "policy/file.h"
#include "tests/unit/loading.h"

static void assert_all_give(const char *const texts[], size_t count, const char *sms)
{
	for (size_t i = 0; i < count; i++) {
		const char *error = load(texts[i]);

		if (*error || strcmp(value_of(POLICY_KEY_SMS), sms) != 0)
			fail_msg("[%s] gave %s", texts[i],
			         *error ? error : value_of(POLICY_KEY_SMS));
	}
}

TEST(untidy_files_mean_the_same_as_a_clean_one)
{
	static const char *const texts[] = {
		"CUSHION_SMS=32",
		"\ufeffCUSHION_SMS=32\r\n",
		"# old Mac\rCUSHION_SMS=32\r",
		"export CUSHION_SMS=32\n",
		"declare -x CUSHION_SMS=\"32\"\n",
		" \t CUSHION_SMS = '32'  \n",
		"CUSHION_SMS=\u00a032\u00a0\n",
		"CUSHION_SMS=32 # it's a quarter\n",
		"CUSHION_SMS=\"32\"\t# quoted\n",
		"CUSHION_SMS=\"32\"# quoted\n",
		"CUSHION_SMS=32; export CUSHION_SMS\n",
		"CUSHION_SMS=32\nexport CUSHION_SMS CUSHION_GUARD\n",
		"export A=1 CUSHION_SMS=32 B=2\n",
		"export A=1 \\\n  CUSHION_SMS=32\n",
		"CUSHION_SMS=\\\n32\n",
		"CUSHION_SMS=8\nCUSHION_SMS=32\n",
		"#!/bin/sh\nset -a\n[Service]\nCUSHION_SMS=32\necho \"$CUSHION_SMS ${CUSHION_SMS:-1}\"\n",
		"NOTE=it's fine\nCUSHION_SMS=32\nMORE=isn't it\n",
		"A=\"unclosed\nCUSHION_SMS=32\n",
		"A=\"unclosed\nCUSHION_SMS=32\nB=\"closed\"\n",
		"# a comment is not continued \\\nCUSHION_SMS=32\n",
		"spring.profile=a\nCUSHION_SMS=32\nA=\\",
		"CUSHION_POLICY=/etc/gpu.env\nCUSHION_SMS=32\n",
	};

	assert_all_give(texts, COUNT(texts), "32");
}

TEST(text_that_only_looks_like_a_key_sets_nothing)
{
	static const char *const texts[] = {
		"",
		"  # CUSHION_SMS=8\n",
		"; CUSHION_SMS=8\n",
		"MY_CUSHION_SMS=8\n",
		"A=1 # CUSHION_SMS=8\n",
		"SCRIPT=\"one \\\" two\nCUSHION_SMS=8\nthree\"\n",
		"SCRIPT='one\nCUSHION_SMS=8' # end\n",
		"COMMAND=sudo env \\\n  CUSHION_SMS=8\n",
		"CUSHION_SMS\n",
		"CUSHION_SMS=8\nCUSHION_SMS=\n",
		"CUSHION_SMS= # none yet\n",
	};

	assert_all_give(texts, COUNT(texts), "all");
}

TEST(lines_in_another_format_are_refused_rather_than_skipped)
{
	static const char *const texts[] = {
		"CUSHION_SMS: 32\n",       "CUSHION_SMS 32\n",
		"  - CUSHION_SMS=32\n",    "ENV CUSHION_SMS=32\n",
		"ENV CUSHION_SMS 32\n",    "setenv CUSHION_SMS 32\n",
		"{\"CUSHION_SMS\": 32}\n", "Environment=\"CUSHION_SMS=32\"\n",
		"$env:CUSHION_SMS = 32\n", "\"CUSHION_SMS=32\"\n",
	};

	for (size_t i = 0; i < COUNT(texts); i++)
		assert_refused(texts[i],
		               "gpu.env:1: expected a line of the form CUSHION_SMS=value");
}

TEST(errors_give_the_line_and_a_suggestion)
{
	assert_refused("A='1\n2'\r\nCUSHION_SM=1\n",
	               "gpu.env:3: unknown key CUSHION_SM; did you mean CUSHION_SMS?");
	assert_refused("cushion_sms=1\n", "did you mean CUSHION_SMS?");
	assert_refused("CUSHOIN_SMS=1\n", "did you mean CUSHION_SMS?");
	assert_refused("CUSHION_COLOUR_SCHEME=1\n", "cushion --help lists the keys");
	assert_refused("\nCUSHION_GUARD=strickt\n",
	               "gpu.env:2: bad value \"strickt\" for CUSHION_GUARD; did you mean strict?");
	assert_refused("CUSHION_SMS=\"32\n",
	               "gpu.env:1: the value of CUSHION_SMS has no closing \"");
	assert_refused("DIR=C:\\\nCUSHION_SMS=32\n",
	               "gpu.env:1: the backslash makes the next line part of DIR");
	assert_refused("CUSHION_POLICY=other.env\n", "cannot include another");
	assert_refused("CUSHION_SMS=\033[2J\xff\n", "\"\\x1b[2J\\xff\"");
}

TEST(values_are_not_expanded)
{
	assert_loads("CUSHION_LOG_DIR=/a b/$(id)#1;x\nCUSHION_RUN_DIR=\"/c \\\"d\\\" # e\"\n");
	assert_string_equal(policy.log_dir, "/a b/$(id)#1;x");
	assert_string_equal(policy.run_dir, "/c \"d\" # e");
	assert_refused("CUSHION_LOG_DIR=$HOME/logs\n", "does not expand $");
	assert_refused("CUSHION_LOG_DIR=~/logs\n", "does not expand ~");
}

TEST(a_line_may_fill_the_size_limit_but_not_pass_it)
{
	const char *tail = "\nCUSHION_SMS=32";
	int padding = POLICY_FILE_MAX - (int)strlen(tail) - (int)strlen("A=");

	assert_loads(formatted("A=%0*d%s", padding, 0, tail));
	assert_int_equal(policy.sms.count, 32);
	assert_refused(formatted("A=%0*d%s", padding + 1, 0, tail), "larger than 1 MiB");
	assert_refused(formatted("CUSHION_SMS=%0*d", 100000, 1), "use at most");
}

static void assert_path_refused(const char *path, const char *part)
{
	setenv("CUSHION_POLICY", path, true);
	assert_contains(load_with(nullptr), part);
}

TEST(what_is_not_a_text_file_is_refused_with_the_cause)
{
	file_write_bytes("wide",
	                 "\xff\xfe"
	                 "C\0U\0",
	                 6);
	file_write_bytes("binary", "A=1\0CUSHION_SMS=8", 17);
	assert_int_equal(mkfifo("pipe", 0600), 0);
	assert_path_refused("wide", "is UTF-16");
	assert_path_refused("binary", "NUL byte at offset 3");
	assert_path_refused("pipe", "a pipe can be read only once");
	assert_path_refused(".", "Is a directory");
	assert_path_refused("absent", "absent: No such file");
	assert_path_refused("/dev/zero", "larger than 1 MiB");
}

TEST(any_mix_of_syntax_loads_or_names_a_line)
{
	static const char *const pieces[] = {
		"CUSHION_SMS", "CUSHION_PARTITIONS",
		"A",           "=",
		"=",           "32",
		"\"",          "'",
		"\\",          "\n",
		" ",           "#",
		";",           "export ",
		":",           ",",
		"%",           "\xc2",
	};
	unsigned seed = 1;

	for (int round = 0; round < 3000; round++) {
		char buffer[512];
		struct text text = text_in(buffer, sizeof(buffer));

		for (int left = rand_r(&seed) % 16; left; left--)
			text_add(&text, "%s", pieces[rand_r(&seed) % COUNT(pieces)]);

		const char *error = load(text.data);

		if (*error)
			assert_contains(error, "gpu.env:");
	}
}
