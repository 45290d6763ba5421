#include "tests/scenarios/common/worker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Longer than a buffer counts as fresh. */
#define AGE_US 350000

struct order {
	job *function;
	unsigned layer;
	unsigned value;
};

struct layer layers[LAYERS];

static void obey(int socket)
{
	struct order order;

	gpu_open(0);
	while (read(socket, &order, sizeof(order)) == sizeof(order)) {
		if (!order.function)
			exit(0);

		uint64_t answer = order.function(order.layer, order.value);

		EXPECT_EQ(write(socket, &answer, sizeof(answer)), sizeof(answer));
	}
	_exit(0);
}

struct worker worker_start(void)
{
	int ends[2];

	EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	pid_t pid = fork();

	EXPECT(pid >= 0);
	close(ends[pid == 0 ? 0 : 1]);
	if (!pid)
		obey(ends[1]);
	return (struct worker){pid, ends[0]};
}

void worker_begin(const struct worker *worker, job *function, unsigned layer, unsigned value)
{
	struct order order = {function, layer, value};

	EXPECT_EQ(send(worker->socket, &order, sizeof(order), MSG_NOSIGNAL), sizeof(order));
}

uint64_t worker_answer(const struct worker *worker)
{
	uint64_t answer;

	if (read(worker->socket, &answer, sizeof(answer)) != sizeof(answer))
		FAIL("worker %d has ended", worker->pid);
	return answer;
}

uint64_t worker_do(const struct worker *worker, job *function, unsigned layer, unsigned value)
{
	worker_begin(worker, function, layer, value);
	return worker_answer(worker);
}

static int reap(const struct worker *worker)
{
	int status;

	EXPECT_EQ(waitpid(worker->pid, &status, 0), worker->pid);
	close(worker->socket);
	return status;
}

void worker_kill(const struct worker *worker)
{
	EXPECT_EQ(kill(worker->pid, SIGKILL), 0);
	EXPECT_EQ(reap(worker), SIGKILL);
}

void worker_quit(const struct worker *worker)
{
	worker_begin(worker, nullptr, 0, 0);
	EXPECT_EQ(reap(worker), 0);
}

struct worker worker_with(unsigned seed)
{
	struct worker worker = worker_start();

	worker_do(&worker, layer_load, 0, seed);
	worker_do(&worker, layer_serve, 0, 0);
	return worker;
}

void workers_pair(struct worker pair[2])
{
	for (int i = 0; i < 2; i++) {
		pair[i] = worker_start();
		worker_begin(&pair[i], layer_load, 0, 1);
		worker_begin(&pair[i], layer_serve, 0, 0);
	}
	for (int i = 0; i < 4; i++)
		worker_answer(&pair[i % 2]);
	workers_await_sharing(pair);
}

void workers_await_sharing(const struct worker pair[2])
{
	for (int i = 0; i < 2; i++)
		while (worker_do(&pair[i], layer_shared_pages, 0, 0) < LAYER_PAGES)
			worker_do(&pair[i], workers_merge, 0, 0);
}

uint64_t layer_load(unsigned layer, unsigned value)
{
	struct layer *own = &layers[layer];
	uint32_t state = value;

	if (!own->device)
		CHECK(cuMemAlloc(&own->device, LAYER_BYTES));
	if (!own->host)
		EXPECT(own->host = malloc(LAYER_BYTES));
	for (size_t i = 0; i < LAYER_FLOATS; i++) {
		state = state * 1664525 + 1013904223;
		own->host[i] = (float)(state >> 16);
	}
	CHECK(cuMemcpyHtoD(own->device, own->host, LAYER_BYTES));
	return 0;
}

uint64_t layer_free(unsigned layer, [[maybe_unused]] unsigned value)
{
	if (layers[layer].device)
		CHECK(cuMemFree(layers[layer].device));
	free(layers[layer].host);
	layers[layer] = (struct layer){};
	return 0;
}

CUdeviceptr worker_input(unsigned value)
{
	static CUdeviceptr input;
	float floats[INPUT_FLOATS];

	for (unsigned i = 0; i < INPUT_FLOATS; i++)
		floats[i] = (float)(value + i + 1);
	input = input ?: gpu_alloc(sizeof(floats));
	CHECK(cuMemcpyHtoD(input, floats, sizeof(floats)));
	CHECK(cuStreamSynchronize(nullptr));
	return input;
}

uint64_t layer_infer(unsigned layer, [[maybe_unused]] unsigned value)
{
	static CUdeviceptr output;
	static unsigned request;
	const struct layer *own = &layers[layer];
	float floats[INPUT_FLOATS];

	output = output ?: gpu_alloc(sizeof(floats));
	CHECK(kernel_launch(call_add(own->device + WRITTEN_AT * sizeof(float),
	                             worker_input(++request), output, INPUT_FLOATS),
	                    nullptr));
	CHECK(cuMemcpyDtoH(floats, output, sizeof(floats)));
	for (unsigned i = 0; i < INPUT_FLOATS; i++)
		EXPECT(floats[i] == own->host[WRITTEN_AT + i] + (float)(request + i + 1));
	return 0;
}

uint64_t layer_serve(unsigned layer, unsigned value)
{
	usleep(AGE_US);
	return layer_infer(layer, value) + layer_infer(layer, value);
}

uint64_t layers_check([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	static char seen[LAYER_BYTES];

	for (unsigned i = 0; i < LAYERS; i++) {
		if (!layers[i].host)
			continue;
		CHECK(cuMemcpyDtoH(seen, layers[i].device, LAYER_BYTES));
		if (memcmp(seen, (char *)layers[i].host, LAYER_BYTES) != 0)
			FAIL("layer %u of worker %d is wrong", i, getpid());
	}
	return 0;
}

uint64_t layer_shared_pages(unsigned layer, [[maybe_unused]] unsigned value)
{
	CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
	unsigned long long access;
	uint64_t count = 0;

	for (unsigned i = 0; layers[layer].device && i < LAYER_PAGES; i++)
		count += !cuMemGetAccess(&access, &gpu, layers[layer].device + i * MIB(2)) &&
		         access == CU_MEM_ACCESS_FLAGS_PROT_READ;
	return count;
}

uint64_t workers_merge([[maybe_unused]] unsigned layer, [[maybe_unused]] unsigned value)
{
	EXPECT_FULL(try_mib(1 << 20));
	return 0;
}
