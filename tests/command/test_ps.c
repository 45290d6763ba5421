/* ps, top and set, on records that the test makes itself. */
#include "tenants/list.h"
#include "tests/command/records.h"
#include "tests/command/shell.h"

#include <fcntl.h>
#include <jansson.h>

#define HEADING                                                                                    \
	"PID  GPU           PARTITION  SMS  PRIORITY  MEMORY  SHARED   CAP  LAUNCHES/S   HELD  HEALTH  COMMAND\n"
#define FIGURES "GPU-8932f937  serve       32  urgent      300M    200M  8.0G        1200  1.50s  "

TEST(table_lists_tenants_by_pid)
{
	add_tenant(100, "python b.py")->health = TENANT_HUNG;
	add_tenant(20, "python a.py");
	add_tenant(300, "starting")->gpu_count = 0;
	assert_prints(
		"cushion ps", HEADING
		" 20  " FIGURES "ok      python a.py\n"
		"100  " FIGURES "hung    python b.py\n"
		"300  -             -            -  -              -       -     -           -      -  ok      starting\n");
}

TEST(csv_has_a_heading_and_exact_numbers)
{
	add_tenant(20, "a");
	assert_prints(
		"cushion ps --csv",
		"tenant,pid,gpu,uuid,partition,sms,total_sms,priority,memory_used,memory_shared,memory_private,memory_cap,launches,graph_launches,launch_rate,held_ms,health,uid,host,started,log,command\n"
		"20,20,0,GPU-8932f937-d72c,serve,32,132,urgent,314572800,209715200,104857600,8589934592,7,0,1200,1500,ok,0,,0,,a\n");
}

TEST(a_command_line_stays_text)
{
	const char *command = "=cmd(\"a,b\")\n\033[2J\xc3\xa9";

	add_tenant(20, command);
	add_tenant(21, "\xff");
	assert_contains(shell("cushion ps").out, "=cmd(\"a,b\")\\x0a\\x1b[2J\xc3\xa9\n");
	assert_contains(shell("cushion ps --csv").out,
	                ",\"'=cmd(\"\"a,b\"\")\\x0a\\x1b[2J\xc3\xa9\"\n");

	json_t *rows = json_loads(shell("cushion ps --json").out, 0, nullptr);
	const char *first, *second;
	int sms;

	assert_int_equal(json_unpack(rows, "[{s:s,s:i},{s:s}]", "command", &first, "sms", &sms,
	                             "command", &second),
	                 0);
	assert_string_equal(first, command);
	assert_string_equal(second, "\\xff");
	assert_int_equal(sms, 32);
	json_decref(rows);
}

TEST(empty_folder_is_named)
{
	assert_prints("cushion ps --json", "[]\n");
	assert_fails("cushion ps --run-dir other >table", 0,
	             formatted("no tenants in %s", scratch_path("other")));
	assert_fails("cushion ps --run-dir /dev/null/run", 1, "cannot use the folder");
	assert_fails("cushion health --run-dir mistyped", 1, "mistyped: No such file");
}

TEST(damaged_records_are_survived_and_dead_ones_removed)
{
	struct tenant_record *garbled = add_tenant(20, "a");

	memset(&garbled->pid, 0xff, sizeof(*garbled) - offsetof(struct tenant_record, pid));
	add_tenant(21, "b")->version++;
	file_write("cushion/tenant-0123456789abcdef", "dead");
	file_write("cushion/tenant-notes", "the user's");
	assert_fails("cushion ps >table && cushion ps --csv >csv", 0, "left out 1 record");
	assert_prints("wc -l <table", "33\n");
	assert_false(file_exists("cushion/tenant-0123456789abcdef"));
	assert_true(file_exists("cushion/tenant-notes"));
}

TEST(record_is_open_only_to_those_who_share_the_folder)
{
	add_tenant(20, "a");
	assert_prints("stat -c %a cushion/*; rm cushion/*; chmod 770 cushion", "600\n");
	add_tenant(20, "a");
	assert_prints("stat -c %a cushion/*", "660\n");
}

TEST(policy_file_can_name_the_folder)
{
	add_tenant(20, "a");
	file_write("gpu.env", "CUSHION_RUN_DIR=shared\nCUSHION_PARTITIONS=4\n");
	assert_prints("mv cushion shared; cushion ps -f gpu.env | grep -c urgent", "1\n");
}

TEST(top_repeats_the_table)
{
	add_tenant(20, "a");
	assert_prints("cushion top --count 2 --interval 0.01 | grep -v ' rows: 1$'",
	              HEADING " 20  " FIGURES "ok      a\n" HEADING " 20  " FIGURES "ok      a\n");
}

TEST(mistakes_on_the_command_line_are_named)
{
	assert_fails("cushion ps --jsno", 2, "--jsno");
	assert_fails("cushion ps -xy", 2, "option -x;");
	assert_fails("cushion ps 20", 2, "only options");
	assert_fails("cushion top --interval nan", 2, "--interval");
	assert_fails("cushion top --count 0", 2, "--count");
	assert_fails("cushion set 20", 2, "as in cushion set");
	assert_fails("cushion set 20 32", 2, "not KEY=VALUE");
	assert_fails("cushion set 20 SM=32", 2, "unknown key CUSHION_SM;");
	assert_fails("cushion set 20 SMS=many", 2, "bad value \"many\" for CUSHION_SMS;");
	assert_fails("cushion set 20 min-sms=8", 2, "CUSHION_MIN_SMS cannot change");
	assert_fails("cushion set 20 SMS=32", 1, "no tenant 20");
}
