/*
 * Tenants at the gate, as processes that this one starts.
 *
 *     gate_cost holds N HOW  the longest wait in ms for an empty kernel of one of N background
 *                            tenants, while an urgent one is busy, once it is stopped, and once it
 *                            is killed: `busy`, or `drained` of GPU work, as MPS requires
 *     gate_cost graph P Q    requests at priority P beside a 50 ms graph at priority Q: p50 and p99
 *                            in ms together and then alone, and the graph's speed against running
 *                            alone, first beside an idle tenant and then beside the requests
 */
#include "tests/support/rival.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define BACKGROUND_MAX 16
#define REQUESTS 200
#define MEAN_PAUSE_US 4000

static void await_rounds(struct rival *tenant, unsigned count)
{
	for (uint64_t end = tenant->rounds + count; tenant->rounds < end;)
		usleep(500);
}

static void print_longest(struct rival *tenant, unsigned milliseconds)
{
	usleep(1000 * milliseconds);
	await_rounds(tenant, 1);
	printf("%f\n", (double)atomic_exchange(&tenant->longest_ns, 0) / 1e6);
}

static void holds(long count, bool drains)
{
	struct rival *urgent = rival_start("urgent", nullptr);
	struct rival *tenants[BACKGROUND_MAX];

	EXPECT(count > 0 && count <= BACKGROUND_MAX);
	rival_begin(urgent, rival_do_nothing);
	for (long i = 0; i < count; i++)
		rival_begin(tenants[i] = rival_start("background", nullptr),
		            i ? rival_work : rival_loop);
	rival_finish(urgent);
	for (long i = 0; i < count; i++)
		await_rounds(tenants[i], 3);
	tenants[0]->longest_ns = 0;
	rival_do(urgent, rival_get_busy);
	print_longest(tenants[0], 700);
	kill(urgent->pid, SIGSTOP);
	print_longest(tenants[0], 200);
	kill(urgent->pid, SIGCONT);
	usleep(30000);
	if (drains) {
		kill(urgent->pid, SIGSTOP);
		urgent->release = 1;
		usleep(5000);
	}
	rival_kill(urgent);
	print_longest(tenants[0], 200);
	for (long i = 0; i < count; i++)
		tenants[i]->stop = true;
	for (long i = 0; i < count; i++)
		rival_finish(tenants[i]);
}

/* Each node fills the GPU. One in ten is ten times as long as the rest. */
static CUgraphExec make_graph(int nodes, uint64_t node_ns)
{
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr word = gpu_alloc(4);
	CUgraphExec exec;
	CUgraph graph;

	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	for (int i = 0; i < nodes; i++) {
		struct kernel_call call = call_spin_write(word, 1, i % 10 ? node_ns : 10 * node_ns);

		call.threads = 1024;
		call.blocks = 2 * gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
		CHECK(kernel_launch(call, stream));
	}
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiate(&exec, graph, 0));
	return exec;
}

/* `longest_ns` sums the times of the steps. */
static void train(struct rival *self)
{
	CUgraphExec exec = make_graph(800, MICROSECONDS(30));

	for (; !self->stop; self->rounds++)
		self->longest_ns += time_graph(exec);
}

static void restart_mean(struct rival *trainer)
{
	await_rounds(trainer, 2);
	trainer->longest_ns = trainer->rounds = 0;
}

static double mean_step(struct rival *trainer)
{
	await_rounds(trainer, 2);
	return (double)trainer->longest_ns / (double)trainer->rounds;
}

static int compare(const void *first, const void *second)
{
	double difference = *(const double *)first - *(const double *)second;

	return (difference > 0) - (difference < 0);
}

static void serve(struct rival *self)
{
	CUgraphExec exec = make_graph(50, MICROSECONDS(6));
	double times[REQUESTS];

	srand48(1);
	time_graph(exec);
	for (int i = 0; i < REQUESTS; i++) {
		usleep(self->stop ? 0 : (unsigned)(-MEAN_PAUSE_US * log(1 - drand48())));
		times[i] = (double)time_graph(exec) / 1e6;
	}
	qsort(times, REQUESTS, sizeof(*times), compare);
	printf("%f %f\n", times[REQUESTS / 2], times[REQUESTS * 99 / 100 - 1]);
	fflush(stdout);
}

static void graph(const char *server_priority, const char *trainer_priority)
{
	struct rival *server = rival_start(server_priority, nullptr);
	struct rival *trainer = rival_start(trainer_priority, nullptr);
	double steps[3];

	rival_begin(trainer, train);
	for (int i = 0; i < 3; i++) {
		if (i == 1)
			rival_do(server, rival_do_nothing);
		restart_mean(trainer);
		if (i == 2)
			rival_do(server, serve);
		steps[i] = mean_step(trainer);
	}
	trainer->stop = server->stop = true;
	rival_finish(trainer);
	rival_do(server, serve);
	printf("%f %f\n", steps[0] / steps[1], steps[0] / steps[2]);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "holds"))
		holds(strtol(argv[2], nullptr, 10), !strcmp(argv[3], "drained"));
	else if (argc == 4 && !strcmp(argv[1], "graph"))
		graph(argv[2], argv[3]);
	else
		FAIL("usage: gate_cost holds COUNT busy|drained, or gate_cost graph PRIORITY PRIORITY");
	return 0;
}
