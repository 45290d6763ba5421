#include "shim/cut/trial.h"

#include "shim/driver.h"
#include "shim/thread.h"

#include <sys/param.h>

#define BLOCKS 512
#define THREADS 256
/* A trial takes at most this part of the free memory, so that no tenant goes short. */
#define MEMORY_SHARE 4

/* The low 2, 4 or 8 bytes are a scalar that hides neither term: 0.90, 0.71 or 0.66. */
static const uint64_t other_scalar = 0x3fe53f353f353b35;

static const char trial_ptx[] = {
#embed "trial.ptx" suffix(, 0)
};

static CUkernel fill_kernel;
static CUkernel digest_kernel;

/* One allocation: the sum of the digests, the inputs, which overlap each other, and the output. */
struct arena {
	CUdeviceptr sum;
	CUdeviceptr inputs;
	CUdeviceptr output;
	CUdeviceptr end;
};

static void load_kernels(void)
{
	CUlibrary library;

	if (!cuLibraryLoadData(&library, trial_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0) &&
	    !driver.cuLibraryGetKernel(&fill_kernel, library, "cushion_trial_fill"))
		driver.cuLibraryGetKernel(&digest_kernel, library, "cushion_trial_digest");
}

static size_t start_of(const struct form *form, enum operand operand)
{
	return (size_t)operand * ALIGNMENT_MAX + MAX(form->matrices[operand].phase, 0);
}

static size_t room_for(const struct form *form, enum operand operand)
{
	return roundup(start_of(form, operand) + product_span(form, operand), ALIGNMENT_MAX);
}

static bool is_output(const struct form *form, enum operand operand)
{
	return operand == OPERAND_D || (operand == OPERAND_C && form->in_place);
}

static struct arena arena_at(const struct form *form, CUdeviceptr base)
{
	struct arena arena = {.sum = base, .inputs = base + ALIGNMENT_MAX};

	arena.output = arena.inputs;
	for (int i = 0; i < OPERANDS; i++)
		if (!is_output(form, i))
			arena.output = MAX(arena.output, arena.inputs + room_for(form, i));
	arena.end = arena.output + room_for(form, OPERAND_D);
	return arena;
}

static struct operands operands_in(const struct product *product, const struct arena *arena)
{
	const struct form *form = &product->form;
	struct operands operands = product->operands;

	for (int i = 0; i < OPERANDS; i++) {
		if (is_output(form, i))
			operands.addresses[i] = (char *)arena->output + start_of(form, OPERAND_D);
		else if (operands.addresses[i])
			operands.addresses[i] = (char *)arena->inputs + start_of(form, i);
	}
	if (form->alpha == SCALAR_OTHER)
		operands.alpha = &other_scalar;
	if (form->beta == SCALAR_OTHER)
		operands.beta = &other_scalar;
	return operands;
}

static bool launch(CUkernel kernel, CUstream stream, CUdeviceptr start, struct arena arena,
                   int64_t factor)
{
	uint64_t step = sizeof(uint64_t) * BLOCKS * THREADS;
	void *parameters[] = {&start, &arena.end, &step, &arena.sum, &factor};

	return !cuLaunchKernel((CUfunction)kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream,
	                       parameters, nullptr);
}

/* A call of several kernels may choose its way by the data, as emulation does. */
static bool run_in(const struct product *product, const struct cut *cut, const struct arena *arena)
{
	struct operands operands = operands_in(product, arena);
	uint64_t launches = this_thread->seat->launches;

	return !product_run(product, &operands, cut) &&
	       this_thread->seat->launches - launches == cut_pieces(cut);
}

static bool compare(const struct product *product, const struct cut *cut, struct arena arena,
                    atomic_ullong *outcome)
{
	CUstream stream = product->stream;

	return !cuMemsetD32Async(arena.sum, 0, 2, stream) &&
	       launch(fill_kernel, stream, arena.inputs, arena, 0) &&
	       run_in(product, &CUT_WHOLE, &arena) &&
	       launch(digest_kernel, stream, arena.output, arena, 1) &&
	       launch(fill_kernel, stream, arena.output, arena, 0) &&
	       run_in(product, cut, &arena) &&
	       launch(digest_kernel, stream, arena.output, arena, -1) &&
	       !cuMemcpyDtoHAsync_v2(outcome, arena.sum, sizeof(*outcome), stream);
}

enum trial_start trial_start(const struct product *product, const struct cut *cut,
                             atomic_ullong *outcome)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t size = arena_at(&product->form, 0).end;
	size_t available = 0;
	size_t total;
	CUdeviceptr base;

	pthread_once(&once, load_kernels);
	if (!digest_kernel)
		return TRIAL_IMPOSSIBLE;
	if (cuMemGetInfo_v2(&available, &total) || size > available / MEMORY_SHARE ||
	    cuMemAllocAsync(&base, size, product->stream))
		return TRIAL_POSTPONED;
	*outcome = TRIAL_PENDING;

	bool queued = compare(product, cut, arena_at(&product->form, base), outcome);

	cuMemFreeAsync(base, product->stream);
	return queued ? TRIAL_QUEUED : TRIAL_IMPOSSIBLE;
}
