/*
 * cuBLAS's products. They share one parameter list, to which "Ex" and "Strided" add:
 *
 *     handle, transa, transb, m, n, k, alpha, A..., B..., beta, C..., [batch], [compute, algo]
 *
 * where each matrix is: address, [type], ld, [stride].
 */
#include "shim/cut/plan.h"

#include <string.h>

#define WORDS_MAX 23

enum {
	WORD_TRANSA = 1,
	WORD_M = 3,
	WORD_N,
	WORD_K,
	WORD_ALPHA,
	WORD_A
};

enum {
	OPTION_COMPUTE,
	OPTION_ALGO,
	OPTION_SETTINGS
};

static_assert(OPTION_SETTINGS + FUNCTION_SETTINGS_MAX <= FORM_OPTIONS, "every setting fits");

struct signature {
	/* Sizes are 64-bit. */
	bool wide;
	bool typed;
	bool strided;
	/* -1 if the call names its compute type. */
	int type;
	unsigned matrix_words[OPERAND_C + 1];
	unsigned beta_word;
	/* The first word after C. */
	unsigned rest_word;
};

static struct signature signature_of(const struct call *call)
{
	const char *name = function_names[call->id] + strlen("cublas");
	struct signature signature = {
		.wide = strstr(name, "_64"),
		.typed = strstr(name, "Ex"),
		.strided = strstr(name, "Strided"),
		.type = *name == 'H'   ? CUDA_R_16F
	                : *name == 'S' ? CUDA_R_32F
	                : *name == 'D' ? CUDA_R_64F
	                               : -1,
	};
	unsigned words = 2 + signature.typed + signature.strided;

	signature.matrix_words[OPERAND_A] = WORD_A;
	signature.matrix_words[OPERAND_B] = WORD_A + words;
	signature.beta_word = WORD_A + 2 * words;
	signature.matrix_words[OPERAND_C] = signature.beta_word + 1;
	signature.rest_word = signature.beta_word + 1 + words;
	return signature;
}

static int64_t number(const struct call *call, unsigned word, bool wide)
{
	intptr_t value = (intptr_t)*call_word(call, word);

	return wide ? value : (int)value;
}

static int run_piece(const struct product *product, const struct piece *piece)
{
	const struct call *call = product->call;
	struct signature signature = signature_of(call);
	void *stack[WORDS_MAX];
	struct frame frame = call_copy_frame(call, stack);

	*frame_word(&frame, WORD_M) = (void *)piece->extent[AXIS_M];
	*frame_word(&frame, WORD_N) = (void *)piece->extent[AXIS_N];
	*frame_word(&frame, WORD_ALPHA) = (void *)piece->operands.alpha;
	*frame_word(&frame, signature.beta_word) = (void *)piece->operands.beta;
	for (int i = OPERAND_A; i <= OPERAND_C; i++)
		*frame_word(&frame, signature.matrix_words[i]) = piece->operands.addresses[i];
	if (signature.strided)
		*frame_word(&frame, signature.rest_word) = (void *)piece->extent[AXIS_BATCH];
	return call_inside(call->target, &frame, call->function->words);
}

static void read_matrix(struct product *product, const struct signature *signature,
                        enum operand operand)
{
	const struct call *call = product->call;
	struct matrix *matrix = &product->form.matrices[operand];
	unsigned word = signature->matrix_words[operand];

	product->operands.addresses[operand] = *call_word(call, word++);
	matrix->type = signature->typed ? number(call, word++, false) : signature->type;
	matrix->ld = number(call, word++, signature->wide);
	matrix->stride = signature->strided ? number(call, word, true) : 0;
	matrix->transposed = operand != OPERAND_C ? number(call, WORD_TRANSA + operand, false) : 0;
}

static int64_t scale_type_of(int64_t compute)
{
	if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC)
		return CUDA_R_16F;
	if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC)
		return CUDA_R_64F;
	return compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC ||
	                       product_is_reduced(compute)
	               ? CUDA_R_32F
	               : -1;
}

/* False in device pointer mode, where alpha and beta cannot be read. */
static bool read_settings(struct form *form, struct handle *handle)
{
	bool on_host = true;

	pthread_mutex_lock(&handle->lock);
	form->workspace_size = handle->has_workspace ? (int64_t)handle->workspace_size : -1;
	for (unsigned i = 0; i < handle->setting_count; i++) {
		enum function_id setter = handle->settings[i].setter;
		unsigned value = (uintptr_t)handle->settings[i].value;

		/* Setting a default changes nothing. */
		form->options[OPTION_SETTINGS + i] = value ? (int64_t)setter << 32 | value : 0;
		if (setter == FUNCTION_cublasSetPointerMode_v2)
			on_host = value == CUBLAS_POINTER_MODE_HOST;
		if (setter == FUNCTION_cublasSetMathMode)
			form->reduced_precision |=
				(value & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) ==
				CUBLAS_TF32_TENSOR_OP_MATH;
	}
	pthread_mutex_unlock(&handle->lock);
	return on_host;
}

bool blas_read(struct product *product, struct handle *handle)
{
	const struct call *call = product->call;
	struct signature signature = signature_of(call);
	struct form *form = &product->form;
	unsigned word = signature.rest_word;

	form->extent[AXIS_M] = number(call, WORD_M, signature.wide);
	form->extent[AXIS_N] = number(call, WORD_N, signature.wide);
	form->extent[AXIS_K] = number(call, WORD_K, signature.wide);
	form->extent[AXIS_BATCH] = signature.strided ? number(call, word++, signature.wide) : 1;
	form->scale_type = signature.type;
	if (signature.type < 0) {
		form->options[OPTION_COMPUTE] = number(call, word++, false);
		form->options[OPTION_ALGO] = number(call, word, false);
		form->scale_type = scale_type_of(form->options[OPTION_COMPUTE]);
		form->reduced_precision = product_is_reduced(form->options[OPTION_COMPUTE]);
	}
	for (int i = OPERAND_A; i <= OPERAND_C; i++)
		read_matrix(product, &signature, i);
	form->matrices[OPERAND_D] = form->matrices[OPERAND_C];
	product->operands.addresses[OPERAND_D] = product->operands.addresses[OPERAND_C];
	product->operands.alpha = *call_word(call, WORD_ALPHA);
	product->operands.beta = *call_word(call, signature.beta_word);
	product->run = run_piece;
	return read_settings(form, handle) && plan_is_long(product);
}
