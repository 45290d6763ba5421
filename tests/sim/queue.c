/*
 * Runs work as late as possible, and finds races.
 *
 * Work runs only when the host waits for it, so `finished` is exactly what the host knows, and all
 * later work follows it. A race is therefore always with a job that is still pending.
 */
#include "tests/sim/memory.h"
#include "tests/sim/stream.h"

#include <unistd.h>
#include <utlist.h>

/* A full queue blocks the host, as the real one does. */
#define PENDING_MAX 2048
#define POLL_MICROSECONDS 50

static struct job *pending;
static unsigned pending_count;
static const struct clock *finished;

static struct job **launches;
static unsigned launch_count;

void job_touch(struct job *job, struct access access)
{
	if (!job->running && access.width && access.rows)
		job->accesses[job->access_count++] = access;
}

static CUdeviceptr access_end(const struct access *access)
{
	return access->start + (access->rows - 1) * access->pitch + access->width;
}

static bool overlap(const struct access *first, const struct access *second)
{
	if (first->start >= access_end(second) || second->start >= access_end(first))
		return false;
	for (size_t i = 0, j = 0; i < first->rows && j < second->rows;) {
		CUdeviceptr one = first->start + i * first->pitch;
		CUdeviceptr other = second->start + j * second->pitch;

		if (one + first->width <= other)
			i++;
		else if (other + second->width <= one)
			j++;
		else
			return true;
	}
	return false;
}

static bool conflicts(const struct job *job, const struct access *access)
{
	for (unsigned i = 0; i < job->access_count; i++)
		if ((access->writes || job->accesses[i].writes) &&
		    overlap(&job->accesses[i], access))
			return true;
	return false;
}

/* Order that passes through cuStreamWaitValue is not known on submission. */
static bool follows_a_value_wait(const struct job *job)
{
	for (const struct job *wait = pending; wait; wait = wait->next)
		if (wait->task.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && wait->task.released &&
		    clock_covers(job->after, wait->clock))
			return true;
	return false;
}

static void check_races(const struct job *job)
{
	for (unsigned i = 0; i < job->access_count; i++) {
		for (const struct job *other = pending; other; other = other->next) {
			if (clock_covers(job->after, other->clock) ||
			    !conflicts(other, &job->accesses[i]) || follows_a_value_wait(job) ||
			    follows_a_value_wait(other))
				continue;
			core_race(
				"race at %#llx: %s on stream %p is not ordered after %s on stream %p",
				job->accesses[i].start, job->task.name, (void *)job->launch.stream,
				other->task.name, (void *)other->launch.stream);
			return;
		}
	}
}

void queue_check_free(CUdeviceptr start, size_t size)
{
	for (struct job *job = pending; job; job = job->next) {
		if (!job->running && conflicts(job, &(struct access){start, size, 1, 0, true})) {
			core_race("race at %#llx: freed while %s on stream %p is unfinished", start,
			          job->task.name, (void *)job->launch.stream);
			job->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
		}
	}
}

static void run(struct job *job)
{
	CUcontext real = job->task.context->real;

	job->running = true;
	if (job->task.perform && !job->fault && !real->fault)
		job->task.perform(job);
	if (!real->fault)
		real->fault = job->fault;
	finished = clock_join(finished, job->clock);
	DL_DELETE(pending, job);
	pending_count--;
}

static bool can_run(const struct job *job)
{
	return !job->running && clock_covers(finished, job->after) &&
	       (!job->task.released || job->task.released(job));
}

/* Runs one job of `work`. If all of them are held, it runs another, which may release them. */
static bool step(const struct clock *work, uint64_t now)
{
	struct job *other = nullptr;
	bool held = false;

	for (struct job *job = pending; job; job = job->next) {
		bool wanted = clock_covers(work, job->clock);
		bool ready = can_run(job);

		held |= wanted && job->task.released && !ready;
		if (!ready || now < job->submitted_at + job->duration)
			continue;
		if (wanted) {
			run(job);
			return true;
		}
		other = other ? other : job;
	}
	if (held && other)
		run(other);
	return held && other;
}

void queue_wait(const struct clock *work)
{
	while (!clock_covers(finished, work)) {
		if (step(work, UINT64_MAX))
			continue;
		core_unlock();
		usleep(POLL_MICROSECONDS);
		core_lock();
	}
}

bool queue_poll(const struct clock *work)
{
	bool fresh = false;

	for (struct job *job = pending; job; job = job->next) {
		if (!settings.keeps_up && !job->queried && clock_covers(work, job->clock))
			fresh = job->queried = true;
	}
	while (!clock_covers(finished, work))
		if (fresh || !step(work, core_now()))
			return false;
	return true;
}

static bool would_fault(const struct job *job)
{
	for (const struct access *access = job->accesses;
	     access < job->accesses + job->access_count; access++)
		if (job->task.type == CU_GRAPH_NODE_TYPE_KERNEL &&
		    !memory_reachable(job->task.context, access->start,
		                      access_end(access) - access->start, access->writes))
			return true;
	return job->fault;
}

bool queue_peek(const struct clock *work)
{
	uint64_t now = core_now();

	for (const struct job *job = pending; job; job = job->next) {
		if (!clock_covers(work, job->clock))
			continue;
		if (job->running || now < job->submitted_at + job->duration ||
		    (job->task.released && !job->task.released(job)))
			return false;
		if (would_fault(job))
			return queue_poll(job->clock);
	}
	return true;
}

static void record_launch(struct job *job)
{
	if (!(launch_count & (launch_count - 1))) {
		struct job **larger = keep((2 * launch_count + 1) * sizeof(*larger));

		for (unsigned i = 0; i < launch_count; i++)
			larger[i] = launches[i];
		launches = larger;
	}
	launches[launch_count++] = job;
	job->launch.shared_bytes = job->task.kernel.params.sharedMemBytes;
	thread.last_launch = &job->launch;
}

const struct clock *queue_submit(const struct task *task, const struct clock *after,
                                 CUstream stream, bool in_graph)
{
	struct job *job = keep(sizeof(*job));

	job->task = *task;
	job->launch = (struct sim_launch){
		.symbol = task->name,
		.gpu = task->context->gpu,
		.context = task->context->real,
		.stream = stream,
		.priority = stream->priority,
		.in_graph = in_graph,
		.sms = task->context->sms,
	};
	job->after = clock_join(after, finished);
	job->clock = clock_advance(job->after);
	job->submitted_at = core_now();
	if (task->perform)
		task->perform(job);
	check_races(job);
	if (task->type == CU_GRAPH_NODE_TYPE_KERNEL)
		record_launch(job);
	DL_APPEND(pending, job);
	/* Running a host function would release the lock in the middle of the caller's update. */
	if (++pending_count > PENDING_MAX && pending->task.type != CU_GRAPH_NODE_TYPE_HOST &&
	    can_run(pending))
		run(pending);
	return job->clock;
}

const struct sim_launch *sim_last_launch(void)
{
	return thread.last_launch;
}

unsigned sim_launch_count(void)
{
	core_lock();
	unsigned count = launch_count;
	core_unlock();
	return count;
}

const struct sim_launch *sim_launch_at(unsigned index)
{
	core_lock();
	const struct sim_launch *launch = index < launch_count ? &launches[index]->launch : nullptr;
	core_unlock();
	return launch;
}

unsigned sim_sm_count(const struct sim_launch *launch)
{
	return sms_count(&launch->sms);
}

unsigned sim_sm_overlap(const struct sim_launch *first, const struct sim_launch *second)
{
	unsigned count = 0;

	for (unsigned id = 0; id < GPU_SMS; id++)
		count += sms_has(&first->sms, id) && sms_has(&second->sms, id);
	return first->gpu == second->gpu ? count : 0;
}

bool sim_happens_before(const struct sim_launch *first, const struct sim_launch *second)
{
	return clock_covers(((const struct job *)second)->after,
	                    ((const struct job *)first)->clock);
}

bool sim_finished(const struct sim_launch *launch)
{
	core_lock();
	bool done = clock_covers(finished, ((const struct job *)launch)->clock);
	core_unlock();
	return done;
}
