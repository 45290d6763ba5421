#include "tests/command/logs.h"

#include <time.h>

static void add_start(const char *path, int pid)
{
	add_line(
		path,
		"{'event':'start','version':1,'pid':%d,'host':'gpu%d.lan','command':['python','a b.py'],'job':'7','step':'%d','rank':%d,'policy':{'K':{'value':'}]'}},'time':1}",
		pid, pid, pid, pid);
}

static void add_finding(const char *path, const char *event, const char *message, long time)
{
	add_line(path, "{'event':'%s','key':'0x%lx','message':'%s','time':%ld.5}", event, time,
	         message, time);
}

TEST(the_summary_adds_up_processes_and_puts_the_gravest_first)
{
	add_start("logs/a.jsonl", 1);
	add_finding("logs/a.jsonl", "no_context", "ran it", 60);
	add_line("logs/a.jsonl", "{'event':'repeats','of':'no_context','key':'0x3c','count':10}");
	add_start("logs/deeper/b.jsonl", 2);
	add_finding("logs/deeper/b.jsonl", "no_context", "ran it", 120);
	add_line("logs/deeper/b.jsonl",
	         "{'event':'repeats','of':'no_context','key':'0x3c','count':9}");
	add_line(
		"logs/deeper/b.jsonl",
		"{'event':'memory_cap','message':'full','fix':'ask for less','stack':'f\\ng','time':0}");
	add_line("logs/notes.txt", "not a log");
	assert_prints(
		"echo CUSHION_LOG_DIR=logs >gpu.env; " LOG "-f gpu.env",
		"memory_cap: 1 time in 1 process\n"
		"  full\n"
		"    1 time in 1 process, last logged at 1970-01-01 00:00:00\n"
		"    By pid 2 on gpu2.lan, rank 2 of job 7.2: python a b.py\n"
		"    Native stack:\n      f\n      g\n"
		"    Fix: ask for less\n\n"
		"no_context: 11 times in 2 processes\n"
		"  ran it\n"
		"    11 times in 2 processes, last logged at 1970-01-01 00:02:00\n"
		"    By pid 2 on gpu2.lan, rank 2 of job 7.2: python a b.py\n"
		"    Fix: call cudaSetDevice or torch.cuda.set_device at the start of each thread\n\n"
		"3 findings in 7 records of 2 processes.\n");
}

TEST(no_logs_are_no_error_but_a_wrong_name_is)
{
	assert_prints(LOG, "No findings in 0 records of 0 processes.\n");
	assert_prints(LOG "--event hang", "No matching findings in 0 records of 0 processes.\n");
	assert_fails(LOG "--list missing", 1, "cannot read missing: No such file");
	assert_fails(LOG "--list ''", 1, "No such file");
	assert_fails(LOG "--since yesterday", 2, "an age such as");
	assert_fails(LOG "--rank -1", 2, "use a number");
	assert_fails(LOG ">/dev/full", 1, "cannot write");
}

#define assert_lists(options, messages)                                                            \
	assert_prints(LOG "--list all " options " | sed 's/.*: //' | tr '\\n' ,", messages)

TEST(filters_pick_records_and_processes)
{
	add_start("all", 1);
	add_finding("all", "rebind", "old", 100);
	add_start("all", 12);
	add_finding("all", "wrong_gpu", "said \\'new\\'", time(nullptr));
	assert_lists("", "old,said \"new\",");
	assert_lists("--since 1h", "said \"new\",");
	assert_lists("--grep '\"new'", "said \"new\",");
	assert_lists("--event rebind", "old,");
	assert_lists("--pid 1", "old,");
	assert_lists("--rank 1", "old,");
	assert_lists("--host gpu1", "old,");
	assert_lists("--job 7.1", "old,");
	assert_lists("--job 7 --rank 12", "said \"new\",");
	assert_prints(
		"cat all | " LOG "--json --event rebind -",
		"{\"event\":\"rebind\",\"key\":\"0x64\",\"message\":\"old\",\"time\":100.5,\"pid\":1,\"host\":\"gpu1.lan\",\"job\":\"7.1\",\"rank\":1}\n");
}

TEST(the_latest_messages_survive_a_flood_and_the_total_is_exact)
{
	for (int i = 0; i < 1000; i++)
		add_finding("log", "rebind", formatted("number %d", i * 7 % 1000), i * 7 % 1000);
	add_line("log", "{'event':'log_full'}");
	assert_prints(LOG "log | grep -v '^    ' | xargs",
	              "rebind: 1000 times in 1 process number 999 number 998 number 997 number 996 "
	              "number 995 There are earlier ones; --list shows them all. "
	              "Findings may be missing: 1 process reached a limit of the log. "
	              "1000 findings in 1001 records of 1 process.\n");
	assert_prints(LOG "--event rebind log | grep -c number", "128\n");
}

TEST(damage_is_named_and_the_rest_is_read)
{
	add_finding("log", "rebind", "first", 1);
	shell("head -c 3000000 /dev/zero >>log");
	add_finding("log", "rebind", "after zeros", 2);
	add_line("log", "{'event':'rebind','mess{'event':'rebind','message':'after a crash'}");
	add_line("log", " { 'message' : 'spaced' , 'event' : 'rebind' }\r");
	shell("printf '{\"event\":\"rebind\",\"message\":\"cut' >>log");
	assert_fails(LOG "--list log >list", 1, "log: 3 lines are damaged, the first at 2");
	assert_prints("sed 's/.*: //' list | tr '\\n' ,",
	              "first,after zeros,after a crash,spaced,");
	assert_fails("gzip <log | " LOG "--list -", 1, "not a Cushion log");
	assert_fails(LOG "--list /dev/zero", 1, "not a Cushion log");
	assert_fails("echo '{\"event\":\"start\",\"version\":99}' | " LOG "--list -", 0, "a later");
}

TEST(no_control_character_reaches_the_terminal)
{
	add_line("log", "{'event':'start','pid':1,'host':'\\u009b','command':['\\u001b[2J\xff']}");
	add_line("log", "{'event':'\\u0007','message':'a\\nb\\u009b','python':'\\r','fix':'\\t'}");
	assert_contains(shell(LOG "log").out, "  a\\x0ab\\xc2\\x9b\n");
	assert_prints("for form in '' --list --json; do " LOG
	              "$form log; done 2>&1 | LC_ALL=C tr -d ' -~\\n'",
	              "");
}

TEST(following_shows_growth_new_files_and_only_whole_lines)
{
	add_finding("one", "rebind", "one", 1);
	add_finding("two", "rebind", "two", 2);
	add_finding("three", "rebind", "three", 3);
	assert_prints("mkdir logs; mkfifo out; (cat one; head -c 9 two) >logs/a.jsonl;"
	              "timeout 60 cushion log --follow logs >out & exec 3<out;"
	              "next() { read -r line <&3; echo \"${line##*: }\"; }; next;"
	              "tail -c +10 two >>logs/a.jsonl; next; cp three logs/b.jsonl; next;"
	              "mv one logs/a.jsonl; next; kill $!",
	              "one\ntwo\nthree\none\n");
}
