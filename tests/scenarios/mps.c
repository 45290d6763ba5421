/*
 * CUSHION_MPS and cushion mps, with a mock control program. The simulated driver is a client when
 * its pipe folder holds the mock's daemon.
 */
#include "tenants/mps.h"
#include "tests/scenarios/common/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MPS_TEST(name, ...) TEST(name, .needs = NEEDS_SIMULATOR, __VA_ARGS__)
#define TABLE "CUSHION_PARTITIONS=a:32,b:rest CUSHION_PARTITION=a"
#define SYSTEM_DAEMON "mkdir system && CUDA_MPS_PIPE_DIRECTORY=/ nvidia-cuda-mps-control -d"

static void name_no_folder(void)
{
	command_install();
	unsetenv("CUDA_MPS_PIPE_DIRECTORY");
}

static bool joins(void)
{
	gpu_open(0);
	return gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
}

MPS_TEST(command_starts_shows_and_stops_a_private_daemon)
{
	name_no_folder();
	EXPECT_PART(command_run(1, "cushion mps status"), "no MPS daemon is running");
	EXPECT_PART(command_run(0, "cushion mps start"), "/run/mps-");
	EXPECT_PART(command_run(0, "stat -c %a run/mps-*"), "700");
	EXPECT_PART(command_run(0, "cushion mps start"), "already running");
	test_write_file("server", "70\n");
	test_write_file("clients", "71\n72\n");
	EXPECT_PART(command_run(0, "cushion mps status"), "server 70, clients: 71 72\n");
	EXPECT_PART(command_run(1, "cushion mps status --run-dir other"), "no MPS daemon");
	EXPECT_PART(command_run(1, "cushion mps stop"), "process 71 still uses MPS");
	test_write_file("clients", "");
	EXPECT_PART(command_run(0, "cushion mps stop"), "Stopped");
	EXPECT_PART(command_run(0, "cushion mps stop"), "not running");
	EXPECT(!joins());
}

MPS_TEST(systems_daemon_is_neither_doubled_nor_stopped)
{
	name_no_folder();
	command_run(0, SYSTEM_DAEMON);
	EXPECT_PART(command_run(0, "cushion mps start"), "already running in /tmp/nvidia-mps");
	EXPECT_PART(command_run(1, "cushion mps stop"), "is the system's");
	command_run(0, "cushion mps status && test ! -e run");
}

MPS_TEST(command_names_what_is_wrong)
{
	name_no_folder();
	EXPECT_PART(command_run(2, "cushion mps"), "start, stop or status");
	EXPECT_PART(command_run(2, "cushion mps start now"), "start, stop or status");
	EXPECT_PART(command_run(1, "c=$(command -v cushion); PATH=$PWD/empty $c mps start"),
	            "not in PATH");
	EXPECT_PART(command_run(1, "cushion mps start --run-dir $(printf %090d 0)"),
	            "at most 88 bytes");
	EXPECT_PART(
		command_run(
			1,
			"mkdir -p open/mps-$(id -u) && chmod 777 open/* && cushion mps start --run-dir open"),
		"not a folder of this user's alone");
	test_write_file("fails", "no \033[2Jdevice\n");
	EXPECT_PART(command_run(1, "cushion mps start"),
	            "did not start: no \\x1b[2Jdevice; see control.log");
}

MPS_TEST(by_default_nothing_is_started_or_asked)
{
	name_no_folder();
	command_run(0, SYSTEM_DAEMON);
	EXPECT(!joins());
	EXPECT(!getenv("CUDA_MPS_PIPE_DIRECTORY"));
	command_run(0, "test ! -e requests && test $(wc -l <starts) = 1");
}

MPS_TEST(private_daemon_is_joined_quietly, .env = TABLE)
{
	name_no_folder();
	command_run(0, "cushion mps start");
	signal(SIGCHLD, SIG_IGN);
	EXPECT(joins());
	EXPECT_PART(log_text("mps", "pipes"), "/run/mps-");
	EXPECT_EQ(stderr_count("cushion:"), 0);
}

MPS_TEST(named_folder_wins_over_the_private_daemon)
{
	command_install();
	command_run(0, "env -u CUDA_MPS_PIPE_DIRECTORY cushion mps start");
	EXPECT(!joins());
}

MPS_TEST(dead_daemon_is_not_joined)
{
	name_no_folder();
	command_run(0, "cushion mps start && rmdir run/mps-*/control");
	EXPECT(!joins());
	EXPECT(!getenv("CUDA_MPS_PIPE_DIRECTORY"));
}

MPS_TEST(silent_daemon_is_not_joined)
{
	name_no_folder();
	command_run(0, "cushion mps start && touch hangs");
	EXPECT(!joins());
}

MPS_TEST(off_stays_out_of_a_running_daemon, .env = "CUSHION_MPS=off")
{
	command_install();
	command_run(0, "cushion mps start");
	EXPECT(!joins());
}

MPS_TEST(partitions_without_mps_are_told_that_they_take_turns, .env = TABLE)
{
	EXPECT(!joins());
	EXPECT_EQ(stderr_count("take turns"), 1);
	EXPECT_EQ(log_count("no_mps", nullptr), 1);
}

MPS_TEST(
	eight_tenants_start_one_clean_daemon,
	.env = "CUSHION_MPS=start CUSHION_PARTITIONS=8 CUSHION_PARTITION=auto CUDA_VISIBLE_DEVICES=0")
{
	int status;

	name_no_folder();
	EXPECT(open("inherited", O_CREAT | O_WRONLY, 0600) >= 0);
	for (int i = 0; i < 8; i++)
		if (!fork())
			_exit(!joins());
	for (int i = 0; i < 8; i++)
		EXPECT(wait(&status) > 0 && !status);
	command_run(0, "test $(wc -l <starts) = 1");
	command_run(1, "grep -E 'LD_PRELOAD|CUSHION|CUDA_VISIBLE' daemon-environment");
	command_run(1, "grep inherited daemon-descriptors");
	EXPECT_EQ(stderr_count("cushion:"), 0);
}

/* This process plays the server too. */
MPS_TEST(client_is_terminated_only_where_its_pid_is_the_daemons)
{
	command_install();
	command_run(0, "cushion mps start && echo $PPID >server && echo $PPID >clients");
	EXPECT(!mps_terminate_self(mps_pipes_in_use()));
	command_run(1, "grep terminate_client requests");
	prctl(PR_SET_NAME, "nvidia-cuda-mps-server");
	EXPECT(mps_terminate_self(mps_pipes_in_use()));
	command_run(0, "grep -x \"terminate_client $PPID $PPID\" requests");
	test_write_file("clients", "1\n");
	EXPECT(!mps_terminate_self(mps_pipes_in_use()));
}

static void start_without_the_control_program(void)
{
	setenv("PATH", "empty", true);
	EXPECT(joins());
}

static void expect_control_program_named(void)
{
	EXPECT_EQ(stderr_count("CUSHION_MPS=start: nvidia-cuda-mps-control is not in PATH"), 1);
}

TEST_OF(start_without_mps_stops_the_program, start_without_the_control_program,
        .env = "CUSHION_MPS=start", .needs = NEEDS_SIMULATOR, .status = 125,
        .after = expect_control_program_named)
TEST_OF(start_accepts_a_daemon_that_only_the_driver_can_reach, start_without_the_control_program,
        .env = "CUSHION_MPS=start SIM_MPS=1", .needs = NEEDS_SIMULATOR)
