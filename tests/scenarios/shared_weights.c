/* Workers that load the same weights keep one copy, and their memory acts as the driver's does. */
#include "tests/scenarios/common/command.h"
#include "tests/scenarios/common/worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t shared_pages(const struct worker *worker)
{
	return worker_do(worker, layer_shared_pages, 0, 0);
}

static uint64_t merged_pages(const struct worker *worker)
{
	worker_do(worker, workers_merge, 0, 0);
	return shared_pages(worker);
}

static uint64_t serve_until_shared(unsigned layer, unsigned value)
{
	while (layer_shared_pages(layer, value) < LAYER_PAGES) {
		layer_infer(layer, value);
		usleep(1000);
	}
	return layers_check(0, 0);
}

TEST(busy_workers_come_to_share_and_stay_so, .env = SHARING, SIMULATED)
{
	struct worker crew[3];

	for (int i = 0; i < 3; i++) {
		crew[i] = worker_start();
		worker_do(&crew[i], layer_load, 0, 1);
		worker_begin(&crew[i], serve_until_shared, 0, 0);
	}
	for (int i = 0; i < 3; i++) {
		worker_answer(&crew[i]);
		worker_do(&crew[i], layer_serve, 0, 0);
	}
	EXPECT_EQ(log_count("unshared", nullptr), 0);
	EXPECT_EQ(stderr_count(nullptr), 0);
}

TEST(ps_metrics_and_the_log_show_what_is_shared, .env = SHARING, SIMULATED)
{
	struct worker pair[2];

	command_install();
	workers_pair(pair);
	AWAIT(!strcmp(ps_column("memory_shared"), "4194304 4194304 "));
	AWAIT(!strcmp(ps_column("memory_private"), "2048 2048 "));
	EXPECT_PART(command_run(0, "cushion metrics | grep ^cushion_memory_shared"), "} 4194304");
	AWAIT(log_count("sharing", "\"shared_bytes\":4194304") == 2);
}

TEST(nothing_is_shared_by_default, SIMULATED)
{
	struct worker first = worker_with(1);

	worker_with(1);
	EXPECT_EQ(merged_pages(&first), 0);
	EXPECT_EQ(atoi(output_of("cat /proc/%d/task/*/comm | grep -cE 'merge|serve' || true",
	                         first.pid)),
	          0);
}

TEST(weights_with_no_twin_stay_writable, .env = SHARING, SIMULATED)
{
	struct worker first = worker_with(1);
	struct worker second = worker_with(2);

	EXPECT_EQ(merged_pages(&first) + merged_pages(&second), 0);
}

static uint64_t load_swapped(unsigned layer, unsigned value)
{
	layer_load(layer, value);

	float *host = layers[layer].host;
	float first = host[0];

	host[0] = host[1];
	host[1] = first;
	return cuMemcpyHtoD(layers[layer].device, host, LAYER_BYTES);
}

/* The simulator's hash ignores the order of words. */
TEST(equal_hashes_are_not_enough, .env = SHARING, SIMULATED)
{
	struct worker first = worker_with(1);
	struct worker second = worker_start();

	AWAIT(log_count("sharing", "\"unmatched_bytes\":4194304"));
	worker_do(&second, load_swapped, 0, 1);
	EXPECT_EQ(merged_pages(&second), LAYER_PAGES - 1);
	worker_do(&first, layers_check, 0, 0);
	worker_do(&second, layers_check, 0, 0);
}

TEST(weights_outlive_the_worker_that_loaded_them, .env = SHARING, SIMULATED)
{
	struct worker pair[2];

	workers_pair(pair);
	for (int i = 0; i < 2; i++) {
		(i ? worker_quit : worker_kill)(&pair[i]);
		worker_do(&pair[!i], layers_check, 0, 0);
		pair[i] = worker_with(1);
		EXPECT_EQ(merged_pages(&pair[i]), LAYER_PAGES);
	}
}

static uint64_t fork_a_child([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	pid_t child = fork();

	if (!child)
		_exit(pause());
	return child;
}

static uint64_t free_memory([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	return free_mib();
}

#define SMALL_GPU .env = SHARING " SIM_MEMORY=16", SIMULATED

TEST(memory_is_freed_with_the_last_worker, SMALL_GPU)
{
	struct worker observer = worker_start();
	struct worker pair[2];

	workers_pair(pair);
	worker_kill(&pair[0]);
	EXPECT_EQ(worker_do(&observer, free_memory, 0, 0), 12);
	worker_kill(&pair[1]);
	EXPECT_EQ(worker_do(&observer, free_memory, 0, 0), 16);
}

TEST(a_forked_child_holds_no_page, .env = SHARING, SIMULATED)
{
	const char *count = "ls /proc/%d/fd | awk '$1 >= 256' | wc -l";
	struct worker pair[2];

	workers_pair(pair);

	pid_t child = (pid_t)worker_do(&pair[0], fork_a_child, 0, 0);

	EXPECT(atoi(output_of(count, pair[0].pid)) >= LAYER_PAGES);
	AWAIT(!atoi(output_of(count, child)));
	kill(child, SIGKILL);
}

static uint64_t load_three_layers([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	for (unsigned i = 0; i < 3; i++)
		layer_load(i, i);
	return layers_check(0, 0);
}

static uint64_t try_to_write(unsigned layer, [[maybe_unused]] unsigned value)
{
	return cuMemsetD8(layers[layer].device, 0, LAYER_BYTES);
}

static uint64_t fill_the_gpu([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	CUdeviceptr address;

	while (!cuMemAlloc(&address, MIB(2)))
		continue;
	return 0;
}

TEST(workers_fit_although_their_private_copies_would_not, SMALL_GPU)
{
	struct worker worker;

	for (int i = 0; i < 4; i++) {
		worker = worker_start();
		worker_do(&worker, load_three_layers, 0, 0);
	}
	worker_do(&worker, fill_the_gpu, 0, 0);
	EXPECT_EQ(worker_do(&worker, try_to_write, 0, 0), CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT_EQ(stderr_count("a write to shared weights was refused"), 1);
	worker_do(&worker, layers_check, 0, 0);
}

TEST(a_nearly_full_gpu_has_workers_merge_at_once, SMALL_GPU)
{
	struct worker second;

	worker_with(1);
	second = worker_start();
	worker_do(&second, layer_load, 0, 1);
	worker_do(&second, layer_load, 1, 2);
	EXPECT_EQ(shared_pages(&second), LAYER_PAGES);
}

static uint64_t try_more([[maybe_unused]] unsigned layer, unsigned mib)
{
	return try_mib(mib);
}

TEST(shared_weights_count_against_each_cap, .env = SHARING " CUSHION_MEMORY=64M", SIMULATED)
{
	struct worker pair[2];

	workers_pair(pair);
	EXPECT_EQ(worker_do(&pair[1], try_more, 0, 54), CUDA_SUCCESS);
	EXPECT_EQ(worker_do(&pair[1], try_more, 0, 58), CUDA_ERROR_OUT_OF_MEMORY);
}

static uint64_t export_layer(unsigned layer, [[maybe_unused]] unsigned value)
{
	FILE *file = fopen("handle", "w");
	CUipcMemHandle handle;

	CHECK(cuIpcGetMemHandle(&handle, layers[layer].device));
	EXPECT(file && fwrite(&handle, sizeof(handle), 1, file) && !fclose(file));
	return 0;
}

static uint64_t add_to_import([[maybe_unused]] unsigned layer, unsigned value)
{
	FILE *file = fopen("handle", "r");
	CUipcMemHandle handle;
	CUdeviceptr start;
	CUdeviceptr found;
	size_t size;

	EXPECT(file && fread(&handle, sizeof(handle), 1, file) && !fclose(file));

	CUresult result = cuIpcOpenMemHandle(&start, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);

	if (result)
		return result;

	CUdeviceptr target = start + WRITTEN_AT * sizeof(float);

	CHECK(cuMemGetAddressRange(&found, &size, target));
	EXPECT(found == start && size == LAYER_BYTES);
	CHECK(kernel_launch(call_add(target, worker_input(value), target, INPUT_FLOATS), nullptr));
	CHECK(cuCtxSynchronize());
	return cuIpcCloseMemHandle(start);
}

static uint64_t expect_sum(unsigned layer, unsigned value)
{
	layer_expect_sum(layer, value);
	return layers_check(0, 0);
}

TEST(ipc_reaches_the_exporter_and_no_other_worker, .env = SHARING)
{
	struct worker pair[2];

	workers_pair(pair);
	unsetenv("CUSHION_SHARE");

	struct worker importer = worker_start();

	worker_do(&pair[0], export_layer, 0, 0);
	EXPECT_EQ(merged_pages(&pair[0]), 0);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(worker_do(i ? &pair[1] : &importer, add_to_import, 0, 5), CUDA_SUCCESS);
		worker_do(&pair[0], expect_sum, 0, 5);
		worker_do(&pair[1], layers_check, 0, 0);
	}
	worker_kill(&pair[0]);
	EXPECT_EQ(worker_do(&importer, add_to_import, 0, 5), CUDA_ERROR_INVALID_VALUE);
	EXPECT_EQ(stderr_count("cannot open an IPC handle"), 1);
}

TEST(a_folder_that_others_can_enter_is_not_used, .env = SHARING, SIMULATED)
{
	output_of("mkdir -p -m 700 $CUSHION_RUN_DIR; mkdir -m 770 $CUSHION_RUN_DIR/weights-%u",
	          geteuid());

	struct worker first = worker_with(1);

	worker_with(1);
	EXPECT_EQ(merged_pages(&first), 0);
	EXPECT_EQ(stderr_count("is not a private folder"), 2);
}

TEST(an_old_driver_is_named, .env = SHARING " SIM_DRIVER_VERSION=12040", SIMULATED)
{
	gpu_open(0);
	layer_load(0, 1);
	layers_check(0, 0);
	EXPECT_EQ(stderr_count("needs a driver for CUDA 12.5"), 1);
}

/* These hold for the driver's own allocations, too. */
#define TEST_ON_PAGES(name, ...)                                                                   \
	static void name(void);                                                                    \
	TEST_OF(name##_without_the_shim, name, .without_shim = true, __VA_ARGS__)                  \
	TEST_OF(name##_on_pages, name, .env = SHARING, __VA_ARGS__)                                \
	static void name(void)

TEST_ON_PAGES(an_allocation_answers_for_its_addresses, SHARES)
{
	CUcontext context = gpu_open(0);
	CUdeviceptr start = gpu_alloc(MIB(5));
	CUcontext owner;
	CUdeviceptr found;
	size_t size;

	CHECK(cuMemGetAddressRange(&found, &size, start + MIB(3)));
	EXPECT(found == start && size == MIB(5));
	CHECK(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start + MIB(3)));
	CHECK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, start + MIB(3)));
	EXPECT(found == start && owner == context);
	EXPECT_RESULT(cuMemFree(start + MIB(2)), CUDA_ERROR_INVALID_VALUE);
	CHECK(cuMemFree(start));
	EXPECT(!is_allocated(start));
}

TEST_ON_PAGES(a_free_waits_for_work, SHARES)
{
	gpu_open(0);

	CUdeviceptr start = gpu_alloc(MIB(4));
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	trail_t *trail = trail_new();

	CHECK(kernel_launch(call_spin_write(start, 1, 5 * SLOW), stream));
	trail_append(trail, 1, stream);
	CHECK(cuMemFree(start));
	EXPECT_EQ(*trail, 1);
	CHECK(cuCtxSynchronize());
}

TEST_ON_PAGES(memory_ends_with_its_context, SHARES)
{
	gpu_open(0);
	for (int i = 0; i < 2; i++) {
		CUcontext context = gpu_context(0, 0);
		CUdeviceptr start = gpu_alloc(MIB(4));

		CHECK(cuCtxDestroy(context));
		EXPECT(!is_allocated(start));
	}
}

TEST_ON_PAGES(a_peer_reaches_earlier_and_later_allocations, .needs = NEEDS_TWO_GPUS)
{
	CUcontext owner = gpu_open(0);
	CUdeviceptr words[2] = {gpu_alloc(MIB(4))};
	CUcontext peer = gpu_open(1);

	CHECK(cuCtxEnablePeerAccess(owner, 0));
	CHECK(cuCtxSetCurrent(owner));
	words[1] = gpu_alloc(MIB(4));
	CHECK(cuCtxSetCurrent(peer));
	for (int i = 0; i < 2; i++) {
		CHECK(kernel_launch(call_spin_write(words[i], 9, 0), nullptr));
		EXPECT_EQ(gpu_read(words[i]), 9);
	}
}

TEST_ON_PAGES(a_copy_crosses_gpus_without_peer_access, .needs = NEEDS_TWO_GPUS)
{
	gpu_open(0);

	CUdeviceptr source = gpu_alloc(MIB(4));

	gpu_write(source + MIB(3), 9);
	gpu_open(1);

	CUdeviceptr target = gpu_alloc(MIB(4));

	CHECK(cuMemcpy(target, source, MIB(4)));
	EXPECT_EQ(gpu_read(target + MIB(3)), 9);
}
