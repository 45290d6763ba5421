#include "tests/unit/loading.h"

TEST(flag_beats_environment_beats_file)
{
	struct policy_flags flags = {.values[POLICY_KEY_SMS] = "24"};

	setenv("CUSHION_SMS", "", true);
	assert_loads("\nCUSHION_SMS=8\n");
	assert_int_equal(policy.sms.count, 8);
	assert_string_equal(origin_of(POLICY_KEY_SMS), scratch_path("gpu.env:2"));
	assert_string_equal(origin_of(POLICY_KEY_GUARD), "default");

	setenv("CUSHION_SMS", "16", true);
	assert_string_equal(load_with(nullptr), "");
	assert_int_equal(policy.sms.count, 16);
	assert_string_equal(origin_of(POLICY_KEY_SMS), "environment");

	assert_string_equal(load_with(&flags), "");
	assert_int_equal(policy.sms.count, 24);
	assert_string_equal(origin_of(POLICY_KEY_SMS), "flag");
}

TEST(values_are_shown_in_one_form_that_reads_back)
{
	static const char *const cases[][3] = {
		{"CUSHION_SMS", "ALL", "all"},
		{"CUSHION_SMS", "032", "32"},
		{"CUSHION_SMS", "12.50 %", "12.5%"},
		{"CUSHION_MIN_SMS", "6.05%", "6.05%"},
		{"CUSHION_SM_STEP", "2", "2"},
		{"CUSHION_CONTEXTS", "Native", "native"},
		{"CUSHION_GUARD", "OFF", "off"},
		{"CUSHION_DISABLE", "True", "1"},
		{"CUSHION_DEVICES", "2, gpu-8932F937-d7", "2,GPU-8932f937-d7"},
		{"CUSHION_PARTITIONS", "serve : 25%, 7b:REST,", "serve:25%,7b:rest"},
		{"CUSHION_PARTITIONS", "8", "8"},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		enum policy_key_id id = policy_key_find(cases[i][0]);
		const char *choice = id == POLICY_KEY_PARTITIONS ? "CUSHION_PARTITION=0" : "";

		for (int form = 1; form <= 2; form++) {
			assert_loads(formatted("%s=%s\n%s", cases[i][0], cases[i][form], choice));
			assert_string_equal(value_of(id), cases[i][2]);
		}
	}
}

TEST(an_empty_value_restores_each_default)
{
	for (int id = POLICY_KEY_POLICY + 1; id < POLICY_KEY_COUNT; id++) {
		assert_loads("");

		const char *by_default = value_of(id);

		assert_loads(formatted("%s=", policy_keys[id].name));
		assert_string_equal(value_of(id), by_default);
	}
}

TEST(bad_values_are_refused)
{
	static const char *const lines[] = {
		"SMS=0",
		"SMS=-8",
		"SMS=8x",
		"SMS=1.5",
		"SMS=0%",
		"SMS=101%",
		"SMS=1.234%",
		"SMS=4294967304",
		"SMS=3 2",
		"SM_STEP=0",
		"DISABLE=2",
		"CONTEXTS=both",
		"DEVICES=-1",
		"DEVICES=0,,1",
		"DEVICES=GPU-",
		"DEVICES=GPU-xyz",
		"PARTITIONS=0",
		"PARTITIONS=129",
		"PARTITIONS=a",
		"PARTITIONS=a:",
		"PARTITIONS=:8",
		"PARTITIONS=a:8,A:8",
		"PARTITIONS=a:rest,b:rest",
		"PARTITIONS=auto:8",
		"PARTITIONS=1:8",
		"PARTITIONS=../a:8",
		"PARTITION=a,b",
	};

	for (size_t i = 0; i < COUNT(lines); i++)
		assert_refused(formatted("CUSHION_%s", lines[i]), "gpu.env:1: bad value");
}

#define TABLE "CUSHION_PARTITIONS=serve:32,train:rest\n"

TEST(a_partition_is_chosen_by_name_number_or_auto)
{
	assert_loads(TABLE "CUSHION_PARTITION=TRAIN");
	assert_int_equal(policy.partition, 1);
	assert_loads(TABLE "CUSHION_PARTITION=1");
	assert_string_equal(policy.partition_name, "train");
	assert_loads(TABLE "CUSHION_PARTITION=auto");
	assert_int_equal(policy.partition, POLICY_PARTITION_AUTO);
}

TEST(keys_must_agree_with_each_other)
{
	assert_refused(TABLE, "gpu.env:1: CUSHION_PARTITIONS is set but no partition is chosen");
	assert_refused(TABLE "CUSHION_PARTITION=trian",
	               "gpu.env:2: unknown partition trian; did you mean train?");
	assert_refused("CUSHION_PARTITIONS=8\nCUSHION_PARTITION=8", "use 0 to 7, or auto");
	assert_refused("CUSHION_PARTITION=serve", "needs a table");
	assert_refused("CUSHION_SMS=16\nCUSHION_MIN_SMS=32", "gpu.env:2: CUSHION_MIN_SMS is above");
}

TEST(min_sms_needs_a_split_but_confines_nothing)
{
	assert_loads("CUSHION_SMS=all");
	assert_false(policy_needs_split(&policy));
	assert_loads("CUSHION_MIN_SMS=16");
	assert_true(policy_needs_split(&policy) && !policy_limits_sms(&policy));
	assert_loads(TABLE "CUSHION_PARTITION=serve");
	assert_true(policy_limits_sms(&policy));
}

TEST(disable_wins_over_a_broken_policy)
{
	setenv("CUSHION_DISABLE", "1", true);
	setenv("CUSHION_SMS", "many", true);
	setenv("CUSHION_SM", "1", true);
	assert_loads("CUSHION_NONSENSE");
	assert_true(policy.disable);
}

TEST(a_mistyped_variable_is_an_error_and_a_foreign_one_a_warning)
{
	setenv("CUSHION_SERVICE_HOST", "x", true);
	assert_loads("");
	assert_contains(policy.warning, "CUSHION_SERVICE_HOST");
	setenv("CUSHION_SM", "32", true);
	assert_refused("", "CUSHION_SM in the environment; did you mean CUSHION_SMS?");
}

TEST(devices_match_by_ordinal_or_uuid_prefix)
{
	const unsigned char named[16] = {0x89, 0x32, 0xf9, 0x37}, other[16] = {0x89, 0x32, 0xe9};

	assert_loads("");
	assert_true(policy_allows_device(&policy, 0, other));
	assert_loads("CUSHION_DEVICES=2,GPU-8932F");
	assert_true(policy_allows_device(&policy, 2, other));
	assert_true(policy_allows_device(&policy, 1, named));
	assert_false(policy_allows_device(&policy, 0, other));
}

TEST(a_relative_path_starts_from_where_it_was_written)
{
	assert_int_equal(mkdir("etc", 0700), 0);
	file_write("etc/gpu.env", "CUSHION_RUN_DIR=run");
	setenv("CUSHION_POLICY", "etc/gpu.env", true);
	setenv("CUSHION_LOG_DIR", "logs", true);
	assert_string_equal(load_with(nullptr), "");
	assert_string_equal(policy.run_dir, scratch_path("etc/run"));
	assert_string_equal(policy.log_dir, scratch_path("logs"));
}

TEST(the_run_folder_is_private_unless_the_user_names_it)
{
	struct policy_error error;

	assert_loads("");
	assert_int_equal(close(policy_open_run_dir(&policy, &error)), 0);
	assert_int_equal(file_mode("cushion"), 0700);

	assert_int_equal(chmod("cushion", 0770), 0);
	assert_int_equal(policy_open_run_dir(&policy, &error), -1);
	assert_contains(error.message, "other users can write");

	assert_loads("CUSHION_RUN_DIR=cushion");
	assert_int_equal(close(policy_open_run_dir(&policy, &error)), 0);
}

TEST(unusable_xdg_folders_give_way_to_private_ones)
{
	setenv("XDG_RUNTIME_DIR", scratch_path("absent"), true);
	setenv("XDG_STATE_HOME", "relative", true);
	assert_loads("");
	assert_null(strstr(policy.run_dir, "absent"));
	assert_string_equal(policy.log_dir, scratch_path(".local/state/cushion"));
}

TEST(shells_with_and_without_the_runtime_variable_meet)
{
	setenv("XDG_RUNTIME_DIR", formatted("/run/user/%u", geteuid()), true);
	assert_loads("");

	const char *with = formatted("%s", policy.run_dir);

	unsetenv("XDG_RUNTIME_DIR");
	assert_loads("");
	assert_string_equal(policy.run_dir, with);
}

TEST(the_reference_page_has_each_key_as_the_table_does)
{
	const char *page = file_read(formatted("%s/docs/policy.md", getenv("SOURCE_DIR")));
	const char *rows = "|---|---|---|---|\n";

	for (const struct policy_key *key = policy_keys; key < policy_keys + POLICY_KEY_COUNT;
	     key++)
		rows = formatted("%s| `%s` | `--%s` | %s | %s |\n", rows, key->name, key->flag,
		                 key->values, key->meaning);
	if (!strstr(page, formatted("%s\n", rows)))
		fail_msg("docs/policy.md should have these rows:\n%s", rows);
}
