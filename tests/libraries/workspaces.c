/* Workspaces in memory that another process has exported through CUDA IPC. */
#include "tests/libraries/operations.h"
#include "tests/sim/sim.h"

#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* In each of two processes. */
#define RACING_CALLS 5000
/* The exported memory holds this many workspaces. */
#define PLACES 4

static int partner;
static CUipcMemHandle exported;

static void send_partner(const void *data, size_t size)
{
	EXPECT_EQ(write(partner, data, size), size);
}

static void receive(void *data, size_t size)
{
	EXPECT_EQ(read(partner, data, size), size);
}

static char *import(void)
{
	CUdeviceptr address;

	CHECK(cuIpcOpenMemHandle(&address, exported, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
	return (char *)address;
}

/* Returns operands with the shared workspace. The exporter gives its own to `use`, if there is one.
 */
static struct operands open_shared(void (*use)(struct operands operands))
{
	int ends[2];

	EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);

	bool exports = !fork();

	close(ends[exports]);
	partner = ends[!exports];
	gpu_open(0);

	struct operands operands = operands_make();

	if (!exports) {
		receive(&exported, sizeof(exported));
		operands.scratch = import();
		return operands;
	}
	operands.scratch = (char *)gpu_alloc(PLACES * operands.scratch_size);
	CHECK(cuIpcGetMemHandle(&exported, gpu_address(operands.scratch)));
	send_partner(&exported, sizeof(exported));
	if (use)
		use(operands);
	pause();
	abort();
}

static bool is_untouched(const struct operands *operands)
{
	char *bytes = malloc(operands->scratch_size);

	EXPECT(bytes);
	CHECK(cuMemcpyDtoH(bytes, gpu_address(operands->scratch), operands->scratch_size));

	bool all_zero = !bytes[0] && !memcmp(bytes, bytes + 1, operands->scratch_size - 1);

	free(bytes);
	return all_zero;
}

static void expect_private_scratch(const struct operation *operation, char *shared,
                                   const char *call)
{
	struct result wanted = operation_reference(operation, 2);
	struct operands operands = operands_make();
	void *handle = operation_create(operation);

	operands.scratch = shared;
	if (operation == &sgemm)
		EXPECT_EQ(cublasSetWorkspace(handle, shared, operands.scratch_size), 0);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(operation->run(handle, &operands), 0);

	struct result result = operands_read(&operands, nullptr);

	result_expect(&result, &wanted, call);
	EXPECT(is_untouched(&operands));
	EXPECT_EQ(log_count("shared_workspace", call), 1);
}

TEST(convolutions_and_products_get_private_scratch)
{
	char *shared = open_shared(nullptr).scratch + 512;

	expect_private_scratch(&winograd, shared, winograd.call);
	expect_private_scratch(&graph, shared, graph.call);
	expect_private_scratch(&lt_matmul, shared, lt_matmul.call);
	expect_private_scratch(&sgemm, shared, "cublasSetWorkspace_v2");
	EXPECT_EQ(stderr_count("which another process may overwrite; gave it private scratch"), 4);
}

TEST(shared_operands_stay_shared, .needs = NEEDS_SIMULATOR)
{
	struct operands operands = open_shared(nullptr);

	operands.out = (float *)operands.scratch;
	operands.scratch = nullptr;
	EXPECT_EQ(winograd.run(operation_create(&winograd), &operands), 0);
	EXPECT(operands_read(&operands, nullptr).values[0] == 1);
	EXPECT_EQ(log_count("shared_workspace", nullptr), 0);
}

TEST(scratch_is_made_once_and_ends_with_the_import, .needs = NEEDS_SIMULATOR)
{
	struct operands operands = open_shared(nullptr);
	void *handle = operation_create(&winograd);
	unsigned before = sim_live(SIM_ALLOCATION);
	size_t available = free_memory();

	for (int i = 0; i < 3; i++)
		EXPECT_EQ(winograd.run(handle, &operands), 0);
	EXPECT_EQ(available - free_memory(), operands.scratch_size);
	CHECK(cuIpcCloseMemHandle(gpu_address(operands.scratch)));
	EXPECT_EQ(sim_live(SIM_ALLOCATION), before - 1);
}

TEST(scratch_is_bounded_by_twice_the_import, .needs = NEEDS_SIMULATOR)
{
	struct operands operands = open_shared(nullptr);
	void *handle = operation_create(&winograd);
	size_t available = free_memory();

	for (int i = 0; i < 40; i++, operands.scratch += 256)
		EXPECT_EQ(winograd.run(handle, &operands), 0);
	EXPECT(available - free_memory() <= operands.scratch_size * 2 * PLACES);
	EXPECT(is_untouched(&operands));
}

/* The simulator would report a race. */
TEST(two_places_get_two_scratches, .needs = NEEDS_SIMULATOR)
{
	char *shared = open_shared(nullptr).scratch;
	struct operands operands[] = {operands_make(), operands_make()};

	for (int i = 0; i < 2; i++) {
		void *handle = operation_create(&winograd);

		operands[i].scratch = shared + i * operands[i].scratch_size;
		EXPECT_EQ(winograd.set_stream(handle, gpu_stream(CU_STREAM_NON_BLOCKING)), 0);
		EXPECT_EQ(winograd.run(handle, &operands[i]), 0);
	}
	CHECK(cuCtxSynchronize());
	EXPECT(is_untouched(&operands[1]));
}

static void replaces_after_a_context_ends(void)
{
	struct operands operands = open_shared(nullptr);
	CUcontext first = gpu_current();
	CUcontext second = gpu_context(0, 0);
	void *handle = operation_create(&winograd);

	EXPECT_EQ(winograd.run(handle, &operands), 0);
	CHECK(cuCtxDestroy(second));
	CHECK(cuCtxSetCurrent(first));
	EXPECT_EQ(winograd.run(handle, &operands), 0);
	EXPECT(is_untouched(&operands));
	CHECK(cuIpcCloseMemHandle(gpu_address(operands.scratch)));
}

TEST_OF(scratch_outlives_a_merged_context, replaces_after_a_context_ends, .needs = NEEDS_SIMULATOR,
        .env = "CUSHION_CONTEXTS=merge")
TEST_OF(scratch_ends_with_a_native_context, replaces_after_a_context_ends, .needs = NEEDS_SIMULATOR,
        .env = "CUSHION_CONTEXTS=native")

TEST(scratch_is_made_during_a_capture, .needs = NEEDS_SIMULATOR)
{
	struct operands operands = open_shared(nullptr);
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	void *handle = operation_create(&winograd);
	CUgraph captured;
	CUgraphExec executable;

	EXPECT_EQ(winograd.set_stream(handle, stream), 0);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	EXPECT_EQ(winograd.run(handle, &operands), 0);
	CHECK(cuStreamEndCapture(stream, &captured));
	CHECK(cuGraphInstantiate(&executable, captured, 0));
	CHECK(cuGraphLaunch(executable, stream));
	EXPECT(operands_read(&operands, stream).values[0] == 2);
	EXPECT(is_untouched(&operands));
}

TEST(call_runs_with_a_warning_when_memory_is_short, .needs = NEEDS_SIMULATOR)
{
	struct operands operands = open_shared(nullptr);
	void *handle = operation_create(&winograd);

	sim_fail_next("cuMemAlloc_v2", CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT_EQ(winograd.run(handle, &operands), 0);
	EXPECT(!is_untouched(&operands));
	EXPECT_EQ(stderr_count("could not give it private scratch, so results may be wrong"), 1);
}

static void meet_partner(void)
{
	char byte = 0;

	send_partner(&byte, 1);
	receive(&byte, 1);
}

/* Nothing is queued between the calls, as a copy or a wait there hides the race. */
static int count_wrong(struct operands operands, float mark)
{
	struct result *results = gpu_alloc_host((RACING_CALLS + 1) * sizeof(*results));
	float *outputs = (float *)gpu_alloc((RACING_CALLS + 1) * sizeof(*results));
	void *handle = operation_create(&winograd);
	char *shared = operands.scratch;
	int wrong = 0;

	operands.scratch = operands_make().scratch;
	for (size_t i = 0; i <= RACING_CALLS; i++) {
		if (i == 1) {
			CHECK(cuCtxSynchronize());
			operands.scratch = shared;
			meet_partner();
		}
		if (i <= 1)
			operands_disturb(&operands, nullptr, mark);
		operands.out = outputs + i * OPERAND_FLOATS;
		EXPECT_EQ(winograd.run(handle, &operands), 0);
	}
	CHECK(cuMemcpyDtoH(results, gpu_address(outputs), (RACING_CALLS + 1) * sizeof(*results)));
	for (int i = 1; i <= RACING_CALLS; i++)
		wrong += memcmp((char *)&results[i], (char *)results, sizeof(*results)) != 0;
	return wrong;
}

static void race_as_exporter(struct operands operands)
{
	int wrong = count_wrong(operands, 100);

	send_partner(&wrong, sizeof(wrong));
}

static void race_through_one_workspace(void)
{
	int wrong = count_wrong(open_shared(race_as_exporter), 200);
	int wrong_there;

	receive(&wrong_there, sizeof(wrong_there));
	printf("%d of %d convolutions were wrong\n", wrong + wrong_there, 2 * RACING_CALLS);
	EXPECT_EQ(wrong + wrong_there > 0, test_current()->without_shim);
}

TEST_OF(racing_convolutions_are_right, race_through_one_workspace, .needs = NEEDS_REAL_GPU)
TEST_OF(racing_convolutions_go_wrong_without_cushion, race_through_one_workspace,
        .needs = NEEDS_REAL_GPU, .without_shim = true)
