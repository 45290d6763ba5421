#include "tests/random/actions.h"
#include "tests/sim/sim.h"

#include <stdio.h>

#define CONTEXTS 3
#define STREAMS 5
#define EVENTS 4
#define GRAPHS 3
#define STACK_MAX 4
#define SM_STEP 8
#define FACTOR 2654435761U
/* Long against a launch, so that on a GPU unordered work overtakes it. */
#define DELAY MICROSECONDS(400)

static struct setting setting;
static struct context contexts[CONTEXTS];
static struct stream streams[STREAMS];

static struct event {
	CUevent handle;
	struct context *context;
	struct works works;
} events[EVENTS];

static struct graph {
	CUgraphExec handle;
	struct context *context;
	struct cell *cell;
	unsigned updates;
} graphs[GRAPHS];

static struct {
	struct context *contexts[STACK_MAX];
	unsigned top;
} stacks[THREADS];

/* What each record_sms step saw, and may see. */
static struct sm_record *records;
static unsigned record_limits[STEPS_MAX];

/* The step being taken, and the stream that it picked. */
static unsigned number, first_launch;
static struct step step;
static struct stream *stream;

static struct context **top(void)
{
	return &stacks[step.thread].contexts[stacks[step.thread].top];
}

static void narrate(const char *action, long object)
{
	static const char *const kinds[] = {"legacy", "per-thread", "blocking", "non-blocking"};

	if (!setting.narrate)
		return;
	printf("step %u: thread %u in context %td: %s", number, step.thread, *top() - contexts,
	       action);
	if (object >= 0)
		printf(" %ld", object);
	if (stream)
		printf(", on %s stream %p of context %td", kinds[stream->kind],
		       (void *)stream->handle, stream->context - contexts);
	putchar('\n');
}

static struct stream *pick_stream(unsigned choice)
{
	choice %= STREAMS + 3;
	if (choice < STREAMS && streams[choice].context)
		return &streams[choice];
	return choice == STREAMS ? &(*top())->per_thread[step.thread] : &(*top())->legacy;
}

/* A stream used from another context may run in either one's SMs. */
static unsigned sm_limit(void)
{
	unsigned own = stream->context == *top() ? stream->context->sms : 0;

	return own && (!setting.cap || own < setting.cap) ? own : setting.cap;
}

static void expect_within(unsigned seen, unsigned limit, unsigned culprit)
{
	if (limit && seen > limit)
		FAIL("step %u ran on %u SMs, of %u granted", culprit, seen, limit);
}

static void did_work(struct cell *cell, uint32_t value)
{
	*cell = (struct cell){cell->address, value, (int)number};
	model_work(stream, number, first_launch);
}

static struct kernel_call update_call(const struct cell *cell, uint32_t term)
{
	return call_update(cell->address, FACTOR, term, step.variant & 2 ? DELAY : 0);
}

static void update(void)
{
	struct cell *cell = model_cell(stream, step.variant & 1, step.object, nullptr);

	narrate("kernel", -1);
	CHECK(kernel_launch(update_call(cell, number + 1), stream->handle));
	if (test_on_simulator())
		expect_within(sim_sm_count(sim_last_launch()), sm_limit(), number);
	did_work(cell, cell->expected * FACTOR + number + 1);
}

static void record_sms(void)
{
	narrate("kernel that records its SMs", -1);
	record_limits[number] = sm_limit();
	CHECK(kernel_launch(call_record_sms(gpu_address(&records[number])), stream->handle));
	model_work(stream, number, first_launch);
}

/* The synchronous calls, which name no stream, use the legacy one. */
static bool choose_synchronous(void)
{
	if (step.variant & 1)
		stream = &(*top())->legacy;
	return step.variant & 1;
}

static void set(void)
{
	bool synchronous = choose_synchronous();
	struct cell *cell = model_cell(stream, DEVICE_CELLS, step.object, nullptr);

	narrate(synchronous ? "synchronous set" : "set", -1);
	CHECK(synchronous ? cuMemsetD32(cell->address, number, 1)
	                  : cuMemsetD32Async(cell->address, number, 1, stream->handle));
	did_work(cell, number);
}

static void copy_on_device(void)
{
	bool synchronous = choose_synchronous();
	struct cell *from = model_cell(stream, DEVICE_CELLS, step.object, nullptr);

	from->last = (int)number;
	struct cell *to = model_cell(stream, DEVICE_CELLS, step.variant, from);
	narrate(synchronous ? "synchronous copy on the device" : "copy on the device", -1);
	CHECK(synchronous ? cuMemcpyDtoD(to->address, from->address, sizeof(uint32_t))
	                  : cuMemcpyDtoDAsync(to->address, from->address, sizeof(uint32_t),
	                                      stream->handle));
	did_work(to, from->expected);
}

static void copy_from_host(void)
{
	bool synchronous = choose_synchronous();
	struct cell *cell = model_cell(stream, DEVICE_CELLS, step.object, nullptr);
	uint32_t value = ~number;

	narrate(synchronous ? "synchronous copy from the host" : "copy from the host", -1);
	CHECK(synchronous
	              ? cuMemcpyHtoD(cell->address, &value, sizeof(value))
	              : cuMemcpyHtoDAsync(cell->address, &value, sizeof(value), stream->handle));
	did_work(cell, value);
}

static void read_back(void)
{
	stream = &(*top())->legacy;
	const struct cell *cell = model_cell(stream, DEVICE_CELLS, step.object, nullptr);

	narrate("synchronous copy to the host", -1);
	EXPECT_EQ(gpu_read(cell->address), cell->expected);
	model_waited(model_before(stream));
}

static void toggle_stream(void)
{
	struct stream *slot = &streams[step.object % STREAMS];
	bool blocking = step.variant & 1;

	stream = slot;
	if (slot->context) {
		narrate("destroy the stream", -1);
		CHECK(cuStreamDestroy(slot->handle));
		slot->context = nullptr;
	}
	*slot = (struct stream){.kind = blocking ? BLOCKING : NON_BLOCKING, .context = *top()};
	CHECK(cuStreamCreateWithPriority(&slot->handle, blocking ? 0 : CU_STREAM_NON_BLOCKING,
	                                 step.variant & 2 ? -1 : 0));
	narrate("create the stream", -1);
}

static CUevent event_in(const struct context *context)
{
	CHECK(cuCtxPushCurrent(context->handle));
	CUevent event = gpu_event();
	CHECK(cuCtxPopCurrent(nullptr));
	return event;
}

static void record_event(void)
{
	struct event *event = &events[step.object % EVENTS];

	narrate("record event", event - events);
	if (event->context != stream->context) {
		if (event->context)
			CHECK(cuEventDestroy(event->handle));
		event->context = stream->context;
		event->handle = event_in(stream->context);
	}
	CHECK(cuEventRecord(event->handle, stream->handle));
	event->works = model_mark(stream, (struct works){});
}

static void wait_for_event(void)
{
	const struct event *event = &events[step.object % EVENTS];

	if (!event->context)
		return;
	narrate("wait for event", event - events);
	CHECK(cuStreamWaitEvent(stream->handle, event->handle, 0));
	model_mark(stream, event->works);
}

static void host_waits_for_event(void)
{
	const struct event *event = &events[step.object % EVENTS];
	bool polls = step.variant & 1;
	CUresult result;

	stream = nullptr;
	if (!event->context)
		return;
	narrate(polls ? "poll event" : "synchronize event", event - events);
	do
		result = polls ? cuEventQuery(event->handle) : cuEventSynchronize(event->handle);
	while (result == CUDA_ERROR_NOT_READY);
	CHECK(result);
	model_waited(event->works);
}

static void host_waits_for_stream(void)
{
	bool polls = step.variant & 1;
	CUresult result;

	narrate(polls ? "poll" : "synchronize", -1);
	do
		result =
			polls ? cuStreamQuery(stream->handle) : cuStreamSynchronize(stream->handle);
	while (result == CUDA_ERROR_NOT_READY);
	CHECK(result);
	model_waited(model_covered(stream));
}

static void host_waits_for_context(void)
{
	stream = nullptr;
	narrate("synchronize the context", -1);
	CHECK(cuCtxSynchronize());
	model_waited((*top())->all);
}

static void forget_graph(struct graph *graph)
{
	if (graph->context)
		CHECK(cuGraphExecDestroy(graph->handle));
	graph->context = nullptr;
}

static void pass_order(CUevent event, const struct stream *from, const struct stream *to)
{
	CHECK(cuEventRecord(event, from->handle));
	CHECK(cuStreamWaitEvent(to->handle, event, 0));
}

static void capture(void)
{
	struct graph *graph = &graphs[step.object % GRAPHS];
	const struct stream *side = pick_stream(step.variant >> 2);
	bool forks = side != stream && side->kind != LEGACY && side->context == stream->context;
	CUgraph captured;

	if (stream->kind == LEGACY)
		return;
	narrate(forks ? "capture with a fork, as graph" : "capture graph", graph - graphs);
	forget_graph(graph);
	*graph = (struct graph){.context = stream->context, .updates = 1 + forks};
	graph->cell = model_cell(stream, step.variant & 1, step.object, nullptr);
	CUevent event = event_in(stream->context);
	CHECK(cuStreamBeginCapture(stream->handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK(kernel_launch(update_call(graph->cell, 1), stream->handle));
	if (forks) {
		pass_order(event, stream, side);
		CHECK(kernel_launch(update_call(graph->cell, 1), side->handle));
		pass_order(event, side, stream);
	}
	CHECK(cuStreamEndCapture(stream->handle, &captured));
	CHECK(cuGraphInstantiate(&graph->handle, captured, 0));
	CHECK(cuGraphDestroy(captured));
	CHECK(cuEventDestroy(event));
}

static void replay(void)
{
	const struct graph *graph = &graphs[step.object % GRAPHS];

	if (graph->context != stream->context || !model_may_use(stream, graph->cell))
		return;
	narrate("replay graph", graph - graphs);
	CHECK(cuGraphLaunch(graph->handle, stream->handle));
	uint32_t value = graph->cell->expected;
	for (unsigned i = 0; i < graph->updates; i++)
		value = value * FACTOR + 1;
	did_work(graph->cell, value);
}

static void context_init(struct context *context, CUcontext handle, unsigned sms)
{
	*context =
		(struct context){.handle = handle, .sms = (sms + SM_STEP - 1) / SM_STEP * SM_STEP};
	context->legacy = (struct stream){.kind = LEGACY, .context = context};
	for (unsigned i = 0; i < THREADS; i++)
		context->per_thread[i] =
			(struct stream){CU_STREAM_PER_THREAD, PER_THREAD, context, {}};
}

static void push_context(void)
{
	struct context *context = &contexts[step.object % CONTEXTS];
	unsigned sms = setting.contexts == COUNTED_CONTEXTS ? 10 + 14 * (step.variant % 2) : 0;

	stream = nullptr;
	if (stacks[step.thread].top + 1 == STACK_MAX ||
	    (!context->handle && setting.contexts == PRIMARY_ONLY))
		return;
	narrate(context->handle ? "push context" : "create context", context - contexts);
	if (context->handle)
		CHECK(cuCtxPushCurrent(context->handle));
	else
		context_init(context, gpu_context(0, sms), sms);
	stacks[step.thread].top++;
	*top() = context;
}

static void pop_context(void)
{
	CUcontext popped;

	stream = nullptr;
	if (!stacks[step.thread].top)
		return;
	narrate("pop", -1);
	CHECK(cuCtxPopCurrent(&popped));
	EXPECT(popped == (*top())->handle);
	stacks[step.thread].top--;
}

static void set_context(void)
{
	struct context *context = &contexts[step.object % CONTEXTS];

	stream = nullptr;
	if (!context->handle)
		return;
	narrate("set context", context - contexts);
	CHECK(cuCtxSetCurrent(context->handle));
	*top() = context;
}

static bool is_on_a_stack(const struct context *context)
{
	for (unsigned thread = 0; thread < THREADS; thread++)
		for (unsigned i = 0; i <= stacks[thread].top; i++)
			if (stacks[thread].contexts[i] == context)
				return true;
	return false;
}

static void wait_for_all_of(const struct context *context)
{
	CHECK(cuCtxPushCurrent(context->handle));
	CHECK(cuCtxSynchronize());
	CHECK(cuCtxPopCurrent(nullptr));
	model_waited(context->all);
}

/* Nothing promises that destruction lets a context's work finish, so this waits first. */
static void destroy_context(void)
{
	struct context *context = &contexts[1 + step.object % (CONTEXTS - 1)];

	stream = nullptr;
	if (!context->handle || is_on_a_stack(context))
		return;
	narrate("synchronize and destroy context", context - contexts);
	wait_for_all_of(context);
	for (unsigned i = 0; i < GRAPHS; i++)
		if (graphs[i].context == context)
			forget_graph(&graphs[i]);
	for (unsigned i = 0; i < STREAMS; i++)
		if (streams[i].context == context)
			streams[i].context = nullptr;
	for (unsigned i = 0; i < EVENTS; i++)
		if (events[i].context == context)
			events[i].context = nullptr;
	CHECK(cuCtxDestroy(context->handle));
	context->handle = nullptr;
}

/* Out of 256. Host waits are rare, since each one orders everything that follows it. */
static const struct {
	void (*take)(void);
	unsigned weight;
} actions[] = {
	{update, 72},
	{record_sms, 4},
	{set, 8},
	{copy_on_device, 10},
	{copy_from_host, 4},
	{read_back, 2},
	{toggle_stream, 16},
	{record_event, 24},
	{wait_for_event, 24},
	{host_waits_for_event, 4},
	{host_waits_for_stream, 6},
	{host_waits_for_context, 2},
	{capture, 10},
	{replay, 30},
	{push_context, 8},
	{pop_context, 14},
	{set_context, 10},
	{destroy_context, 8},
};

void actions_start(struct setting chosen)
{
	setting = chosen;
	context_init(&contexts[0], gpu_open(0), 0);
	records = gpu_alloc_host(STEPS_MAX * sizeof(*records));
	model_start();
}

void actions_join(unsigned thread)
{
	CHECK(cuCtxSetCurrent(contexts[0].handle));
	stacks[thread].contexts[0] = &contexts[0];
}

void actions_take(unsigned taken_number, struct step taken)
{
	unsigned action = 0;

	number = taken_number;
	step = taken;
	stream = pick_stream(step.stream);
	first_launch = test_on_simulator() ? sim_launch_count() : 0;
	for (unsigned left = step.action; left >= actions[action].weight; action++)
		left -= actions[action].weight;
	actions[action].take();
	EXPECT(gpu_current() == (*top())->handle);
}

void actions_finish(void)
{
	struct sm_record all = {};

	for (unsigned i = 0; i < CONTEXTS; i++)
		if (contexts[i].handle)
			wait_for_all_of(&contexts[i]);
	model_finish();
	for (unsigned i = 0; i < STEPS_MAX; i++) {
		expect_within(sm_record_count(&records[i]), record_limits[i], i);
		for (unsigned id = 0; id < SM_IDS; id++)
			all.seen[id] |= records[i].seen[id];
	}
	for (unsigned i = 0; test_on_simulator() && i < sim_launch_count(); i++) {
		const struct sim_sms *sms = &sim_launch_at(i)->sms;

		for (unsigned id = 0; id < 8 * sizeof(sms->bits); id++)
			all.seen[id] |= sms->bits[id / 64] >> (id % 64) & 1;
	}
	if (setting.cap && sm_record_count(&all) > setting.cap)
		FAIL("the kernels together ran on %u SMs, of %u granted", sm_record_count(&all),
		     setting.cap);
}
