/*
 * The kernels of tests/support/kernels.ptx, shim/cut/trial.ptx and the stand-in libraries, in C.
 *
 * Each is called twice. On submission `use` only notes the access and gives null; when the job
 * runs it gives the memory, or null after an illegal address.
 */
#include "tests/libraries/standins/sampled.h"
#include "tests/sim/memory.h"
#include "tests/sim/module.h"
#include "tests/support/kernels.h"

enum {
	READ,
	WRITE
};

uint64_t twin_busy_ns;

static const void *argument(const struct job *job, unsigned index)
{
	return job->task.kernel.params.kernelParams[index];
}

static uint64_t wide(const struct job *job, unsigned index)
{
	return *(const uint64_t *)argument(job, index);
}

static uint32_t narrow(const struct job *job, unsigned index)
{
	return *(const uint32_t *)argument(job, index);
}

static void *reach(struct job *job, CUdeviceptr start, size_t size, bool writes)
{
	if (job->running && !memory_reachable(job->task.context, start, size, writes))
		job->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
	return job->running && !job->fault ? (void *)start : nullptr;
}

static void *use(struct job *job, CUdeviceptr start, size_t size, bool writes)
{
	job_touch(job, (struct access){start, size, 1, 0, writes});
	return reach(job, start, size, writes);
}

static uint32_t *use_word(struct job *job, unsigned index, bool writes)
{
	return use(job, wide(job, index), sizeof(uint32_t), writes);
}

/* Under MPS, SM ids are numbered from 0 and say nothing about which SMs they are. */
static void mark_sms(const struct job *job, struct sm_record *record)
{
	unsigned marked = 0;

	for (unsigned id = 0; id < GPU_SMS && marked < launch_blocks(&job->task); id++) {
		if (sms_has(&job->launch.sms, id)) {
			record->seen[settings.mps ? marked : id] = 1;
			marked++;
		}
	}
}

static void record_sms(struct job *job)
{
	struct sm_record *record = use(job, wide(job, 0), sizeof(*record), WRITE);

	if (record)
		mark_sms(job, record);
}

static void spin_write(struct job *job)
{
	uint32_t *word = use_word(job, 0, WRITE);

	job->duration = wide(job, 2);
	if (word)
		*word = narrow(job, 1);
	else
		twin_busy_ns += job->duration;
}

static uint32_t read_flag(const struct job *job)
{
	return __atomic_load_n((uint32_t *)wide(job, 0), __ATOMIC_ACQUIRE);
}

static bool flag_raised(const struct job *job)
{
	return !memory_find(wide(job, 0), sizeof(uint32_t)) || read_flag(job) ||
	       core_now() - job->submitted_at >= wide(job, 2);
}

static void wait_flag(struct job *job)
{
	uint32_t *seen = use_word(job, 1, WRITE);

	if (reach(job, wide(job, 0), sizeof(uint32_t), READ) && seen)
		*seen = read_flag(job);
}

static void update(struct job *job)
{
	uint32_t *word = use_word(job, 0, WRITE);

	job->duration = wide(job, 3);
	if (word)
		*word = *word * narrow(job, 1) + narrow(job, 2);
}

static float *use_floats(struct job *job, struct accessor floats, uint64_t count, bool writes)
{
	job_touch(job, (struct access){floats.data, sizeof(float), count,
	                               floats.stride * sizeof(float), writes});
	return reach(job, floats.data, ((count - 1) * floats.stride + 1) * sizeof(float), writes);
}

static void add_floats(struct job *job, const struct accessor operands[3])
{
	uint64_t count = operands[2].size;

	if (!count)
		return;
	const float *left = use_floats(job, operands[0], count, READ);
	const float *right = use_floats(job, operands[1], count, READ);
	float *sum = use_floats(job, operands[2], count, WRITE);
	for (uint64_t i = 0; left && right && sum && i < count; i++)
		sum[i * operands[2].stride] =
			left[i * operands[0].stride] + right[i * operands[1].stride];
}

static void add(struct job *job)
{
	struct accessor operands[3];

	for (unsigned i = 0; i < 3; i++)
		operands[i] = (struct accessor){narrow(job, 3), wide(job, i), 1};
	add_floats(job, operands);
}

static void add_accessors(struct job *job)
{
	add_floats(job, argument(job, 0));
}

static void eight_pointers(struct job *job)
{
	uint32_t total = 0;

	for (unsigned i = 0; i < 7; i++) {
		const uint32_t *word = use_word(job, i, READ);

		total += word ? *word : 0;
	}
	uint32_t *sum = use_word(job, 7, WRITE);
	if (sum)
		*sum = total;
}

static void grid_barrier(struct job *job)
{
	struct barrier_state *state = use(job, wide(job, 0), sizeof(*state), WRITE);

	if (!state) {
		twin_busy_ns += (launch_blocks(&job->task) - 1) / launch_capacity(&job->task) *
		                wide(job, 1);
		return;
	}
	mark_sms(job, &state->sms);
	state->arrived += launch_blocks(&job->task);
	state->timed_out |= launch_blocks(&job->task) > launch_capacity(&job->task);
}

static bool peer_came(const struct job *job)
{
	struct barrier_state *state = (void *)wide(job, 0);

	return !memory_find(wide(job, 0), sizeof(*state)) ||
	       __atomic_load_n(&state->arrived, __ATOMIC_ACQUIRE) != BARRIER_PEER_MISSING ||
	       core_now() - job->submitted_at >= wide(job, 1);
}

static void read_global(struct job *job)
{
	CUdeviceptr address = job->task.kernel.function->module->globals[0]->start;
	const uint32_t *global = use(job, address, sizeof(*global), READ);
	uint32_t *word = use_word(job, 0, WRITE);

	if (global && word)
		*word = *global;
}

static uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

static void trial_fill(struct job *job)
{
	uint64_t *word = use(job, wide(job, 0), wide(job, 1) - wide(job, 0), WRITE);

	for (uint64_t end = wide(job, 1); word && (uintptr_t)word < end; word++)
		*word = (mix((uintptr_t)word) & 0x87ff87ff87ff87ff) | 0x3800380038003800;
}

static void trial_digest(struct job *job)
{
	const uint64_t *word = use(job, wide(job, 0), wide(job, 1) - wide(job, 0), READ);
	uint64_t *sum = use(job, wide(job, 3), sizeof(*sum), WRITE);
	uint64_t total = 0;

	for (uint64_t end = wide(job, 1); word && (uintptr_t)word < end; word++)
		total += mix(*word + mix((uintptr_t)word));
	if (sum)
		*sum += total * wide(job, 4);
}

static bool use_matrix(struct job *job, const struct sampled_product *product,
                       const struct sampled_matrix *matrix, int64_t rows, int64_t columns)
{
	const float *last = sampled_element(matrix, rows - 1, columns - 1, product->batch - 1);

	return !matrix->start ||
	       use(job, (CUdeviceptr)matrix->start, (last + 1 - matrix->start) * sizeof(float),
	           matrix == &product->d);
}

static void multiply_sampled(struct job *job)
{
	const struct sampled_product *product = argument(job, 0);
	int usable = use_matrix(job, product, &product->a, product->m, product->k) +
	             use_matrix(job, product, &product->b, product->k, product->n) +
	             use_matrix(job, product, &product->c, product->m, product->n) +
	             use_matrix(job, product, &product->bias, product->m, product->n) +
	             use_matrix(job, product, &product->d, product->m, product->n);

	if (usable == 5)
		sampled_multiply(product);
}

/* It ignores the words' order, so that a test can make two different pages with one hash. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static uint64_t
weak_sum(const uint32_t *words, uint64_t count)
{
	uint64_t sum = 0;

	for (uint64_t i = 0; i < count; i++)
		sum += (uint64_t)words[i] * words[i] * 3 + words[i];
	return sum;
}

/* Cushion's own; see desk_sum. It may look at memory that another stream is writing. */
static void cushion_sum(struct job *job)
{
	uint64_t count = wide(job, 2);
	size_t size = count * sizeof(uint32_t);
	const uint32_t *words = size ? reach(job, wide(job, 0), size, READ) : nullptr;
	const uint32_t *twins = wide(job, 1) ? reach(job, wide(job, 1), size, READ) : nullptr;
	uint64_t *parts = use(job, wide(job, 3), launch_blocks(&job->task) * sizeof(*parts), WRITE);

	if (!parts)
		return;
	memset(parts, 0, launch_blocks(&job->task) * sizeof(*parts));
	if (words)
		parts[0] = twins ? memcmp(words, twins, size) != 0 : weak_sum(words, count);
}

void twin_attach(struct task *task)
{
	static const struct twin {
		const char *name;
		void (*perform)(struct job *job);
		bool (*released)(const struct job *job);
	} twins[] = {
		{"record_sms", record_sms, nullptr},
		{"spin_write", spin_write, nullptr},
		{"wait_flag", wait_flag, flag_raised},
		{"update", update, nullptr},
		{"_Z10add_kernelPKfS0_Pfj", add, nullptr},
		{"_Z13add_accessors8AccessorS_S_", add_accessors, nullptr},
		{"eight_pointers", eight_pointers, nullptr},
		{"grid_barrier", grid_barrier, nullptr},
		{"ncclDevKernel_Generic", grid_barrier, peer_came},
		{"read_global", read_global, nullptr},
		{"cushion_sum", cushion_sum, nullptr},
		{"cushion_trial_fill", trial_fill, nullptr},
		{"cushion_trial_digest", trial_digest, nullptr},
		{"sampled_product", multiply_sampled, nullptr},
	};

	for (size_t i = 0; i < sizeof(twins) / sizeof(*twins); i++) {
		if (!strcmp(twins[i].name, task->name)) {
			task->perform = twins[i].perform;
			task->released = twins[i].released;
		}
	}
}
