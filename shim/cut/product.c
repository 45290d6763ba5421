#include "shim/cut/product.h"

#include <string.h>
#include <sys/param.h>

/* No kernel needs more, so the library can be left to choose one for a piece. */
#define ALIGNMENT_MIN 16

const enum axis operand_axes[OPERANDS][2] = {
	[OPERAND_A] = {AXIS_M, AXIS_K},    [OPERAND_B] = {AXIS_K, AXIS_N},
	[OPERAND_C] = {AXIS_M, AXIS_N},    [OPERAND_D] = {AXIS_M, AXIS_N},
	[OPERAND_BIAS] = {AXIS_M, AXIS_N},
};

size_t product_type_size(int64_t type)
{
	if (type == CUDA_R_16F || type == CUDA_R_16BF)
		return 2;
	return type == CUDA_R_32F ? 4 : type == CUDA_R_64F ? 8 : 0;
}

bool product_is_reduced(int64_t compute_type)
{
	return compute_type == CUBLAS_COMPUTE_32F_FAST_16F ||
	       compute_type == CUBLAS_COMPUTE_32F_FAST_16BF ||
	       compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
}

static size_t offset_of(const struct form *form, enum operand operand, const int64_t place[AXES])
{
	const struct matrix *matrix = &form->matrices[operand];
	bool flipped = !matrix->transposed != !matrix->row_major;
	size_t inner = place[operand_axes[operand][flipped]];
	size_t outer = place[operand_axes[operand][!flipped]];

	return (inner + outer * matrix->ld + (size_t)place[AXIS_BATCH] * matrix->stride) *
	       product_type_size(matrix->type);
}

size_t product_span(const struct form *form, enum operand operand)
{
	int64_t last[AXES];

	if (form->matrices[operand].phase < 0)
		return 0;
	for (int axis = 0; axis < AXES; axis++)
		last[axis] = form->extent[axis] - 1;
	return offset_of(form, operand, last) + product_type_size(form->matrices[operand].type);
}

static enum scalar classify(const void *scalar, size_t size)
{
	uint64_t one = size == 2 ? 0x3c00 : size == 4 ? 0x3f800000 : 0x3ff0000000000000;
	uint64_t sign = 1ULL << (8 * size - 1);
	uint64_t bits = 0;

	memcpy(&bits, scalar, size);
	return !(bits & ~sign) ? SCALAR_ZERO : bits == one ? SCALAR_ONE : SCALAR_OTHER;
}

static bool examine_matrix(struct form *form, enum operand operand, const char *address)
{
	struct matrix *matrix = &form->matrices[operand];
	size_t size = product_type_size(matrix->type);

	matrix->phase = address ? (int64_t)((uintptr_t)address % ALIGNMENT_MAX) : -1;
	if (!address)
		return operand == OPERAND_BIAS ||
		       (operand == OPERAND_C && form->beta == SCALAR_ZERO);
	if (form->extent[AXIS_BATCH] > 1 &&
	    (matrix->stride < 0 || matrix->stride * size % ALIGNMENT_MIN))
		return false;
	return size && matrix->ld >= 0 && matrix->phase % ALIGNMENT_MIN == 0;
}

/* One piece would overwrite what a later one reads. */
static bool overlaps_output(const struct product *product, enum operand operand)
{
	const struct form *form = &product->form;
	uintptr_t input = (uintptr_t)product->operands.addresses[operand];
	uintptr_t output = (uintptr_t)product->operands.addresses[OPERAND_D];

	if (operand == OPERAND_D || (operand == OPERAND_C && form->in_place))
		return false;
	return input - output < product_span(form, OPERAND_D) ||
	       output - input < product_span(form, operand);
}

bool product_examine(struct product *product)
{
	struct form *form = &product->form;
	const struct operands *operands = &product->operands;
	size_t scale_size = product_type_size(form->scale_type);

	if (!scale_size || !operands->alpha || !operands->beta)
		return false;
	form->alpha = classify(operands->alpha, scale_size);
	form->beta = classify(operands->beta, scale_size);
	for (int i = 0; i < OPERANDS; i++)
		if (!examine_matrix(form, i, operands->addresses[i]))
			return false;
	form->in_place = operands->addresses[OPERAND_C] == operands->addresses[OPERAND_D] &&
	                 !memcmp(&form->matrices[OPERAND_C], &form->matrices[OPERAND_D],
	                         sizeof(struct matrix));
	for (int i = 0; i < OPERANDS; i++)
		if (overlaps_output(product, i))
			return false;
	return form->alpha != SCALAR_ZERO;
}

/* The last piece is one of the wider, so a ragged edge never makes a sliver. */
static int64_t boundary(const struct form *form, enum axis axis, unsigned index, unsigned count)
{
	return MIN(cut_units(form, axis) * index / count * cut_unit(axis), form->extent[axis]);
}

static struct piece piece_at(const struct form *form, const struct operands *operands,
                             const struct cut *cut, unsigned number)
{
	struct piece piece = {.extent[AXIS_K] = form->extent[AXIS_K],
	                      .operands = *operands,
	                      .chooses_again = cut->chooses_again};
	int64_t start[AXES] = {};

	for (int axis = 0; axis < CUT_AXES; axis++) {
		unsigned count = cut->counts[axis];

		start[axis] = boundary(form, axis, number % count, count);
		piece.extent[axis] = boundary(form, axis, number % count + 1, count) - start[axis];
		number /= count;
	}
	for (int i = 0; i < OPERANDS; i++)
		if (operands->addresses[i])
			piece.operands.addresses[i] += offset_of(form, i, start);
	return piece;
}

int product_run(const struct product *product, const struct operands *operands,
                const struct cut *cut)
{
	int status = 0;

	for (unsigned number = 0; number < cut_pieces(cut) && !status; number++) {
		struct piece piece = piece_at(&product->form, operands, cut, number);

		status = product->run(product, &piece);
	}
	return status;
}
