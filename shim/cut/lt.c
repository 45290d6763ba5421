/*
 * cublasLtMatmul. The program's descriptors are only read; each piece gets its own, on the stack.
 * An attribute that is not copied to those, a newer release's included, must have its default.
 */
#include "shim/cut/plan.h"
#include "shim/hooks/lookup.h"
#include "shim/rebind/matmul.h"

#include <stdlib.h>
#include <string.h>

/* Above every attribute's number, with room for later releases. */
#define ATTRIBUTES 64

#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name
#define DESC(name) CUBLASLT_MATMUL_DESC_##name
#define BIT(attribute) (1ULL << (attribute))

#define LAYOUT_COPIED                                                                              \
	(BIT(LAYOUT(TYPE)) | BIT(LAYOUT(ORDER)) | BIT(LAYOUT(ROWS)) | BIT(LAYOUT(COLS)) |          \
	 BIT(LAYOUT(LD)) | BIT(LAYOUT(BATCH_COUNT)) | BIT(LAYOUT(STRIDED_BATCH_OFFSET)))

/* The others have outputs of their own, or sum over N. */
#define EPILOGUES_CUT                                                                              \
	(CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU_BIAS | CUBLASLT_EPILOGUE_GELU)

/* Each matrix's layout is in the word after its address. */
static const unsigned matrix_words[OPERAND_D + 1] = {WORD_A, WORD_B, WORD_C, WORD_D};

/* These are the first options of the form. The bias pointer is copied too. */
static const int copied[] = {
	DESC(COMPUTE_TYPE), DESC(SCALE_TYPE),     DESC(TRANSA),          DESC(TRANSB),
	DESC(EPILOGUE),     DESC(BIAS_DATA_TYPE), DESC(SM_COUNT_TARGET), DESC(BIAS_BATCH_STRIDE),
};

enum {
	OPTION_WORKSPACE_PHASE = ARRAY_SIZE(copied),
	OPTION_ALGO
};

static_assert(OPTION_ALGO + sizeof(cublasLtMatmulAlgo_t) / 8 <= FORM_OPTIONS, "the algo fits");

/* One kind of descriptor, in one release. */
struct kind {
	int (*get)(const void *descriptor, int attribute, void *value, size_t size, size_t *needed);
	int (*set)(void *descriptor, int attribute, const void *value, size_t size);
	/* 0 for an attribute that it lacks. */
	size_t sizes[ATTRIBUTES];
	int64_t defaults[ATTRIBUTES];
};

struct release {
	typeof(cublasLtMatmulDescInit_internal) *init_desc;
	typeof(cublasLtMatrixLayoutInit_internal) *init_layout;
	struct kind desc;
	struct kind layout;
	bool usable;
};

/* By library. Entries are never freed. */
static struct table releases;
static pthread_mutex_t releases_lock = PTHREAD_MUTEX_INITIALIZER;

/* INT64_MIN if it cannot be read. */
static int64_t get(const struct kind *kind, const void *descriptor, int attribute)
{
	size_t size = kind->sizes[attribute];
	int64_t value = 0;

	if (size &&
	    (size > sizeof(value) || kind->get(descriptor, attribute, &value, size, nullptr)))
		return INT64_MIN;
	return size == sizeof(int32_t) ? (int32_t)value : value;
}

static int set(const struct kind *kind, void *descriptor, int attribute, int64_t value)
{
	return value == kind->defaults[attribute]
	               ? 0
	               : kind->set(descriptor, attribute, &value, kind->sizes[attribute]);
}

static bool survey(struct kind *kind, const void *fresh)
{
	for (int attribute = 0; attribute < ATTRIBUTES; attribute++) {
		if (kind->get(fresh, attribute, nullptr, 0, &kind->sizes[attribute]))
			kind->sizes[attribute] = 0;
		kind->defaults[attribute] = get(kind, fresh, attribute);
		if (kind->defaults[attribute] == INT64_MIN)
			return false;
	}
	return true;
}

static bool open_release(struct release *release, void *object)
{
	cublasLtMatmulDescOpaque_t desc;
	cublasLtMatrixLayoutOpaque_t layout;

	return (release->init_desc = lookup_real(object, "cublasLtMatmulDescInit_internal")) &&
	       (release->init_layout = lookup_real(object, "cublasLtMatrixLayoutInit_internal")) &&
	       (release->desc.get = lookup_real(object, "cublasLtMatmulDescGetAttribute")) &&
	       (release->desc.set = lookup_real(object, "cublasLtMatmulDescSetAttribute")) &&
	       (release->layout.get = lookup_real(object, "cublasLtMatrixLayoutGetAttribute")) &&
	       (release->layout.set = lookup_real(object, "cublasLtMatrixLayoutSetAttribute")) &&
	       !release->init_desc(&desc, sizeof(desc), CUBLAS_COMPUTE_32F, CUDA_R_32F) &&
	       !release->init_layout(&layout, sizeof(layout), CUDA_R_32F, 1, 1, 1) &&
	       survey(&release->desc, &desc) && survey(&release->layout, &layout);
}

static SLOW_PATH struct release *add_release(const struct library *library)
{
	pthread_mutex_lock(&releases_lock);

	struct release *release = table_find(&releases, library);

	if (!release && (release = calloc(1, sizeof(*release)))) {
		release->usable = open_release(release, library->object);
		if (!table_put(&releases, library, release)) {
			free(release);
			release = nullptr;
		}
	}
	pthread_mutex_unlock(&releases_lock);
	return release;
}

static const struct release *release_of(const struct call *call)
{
	return table_find(&releases, call->library) ?: add_release(call->library);
}

static int64_t stored_extent(const struct form *form, const int64_t extent[AXES],
                             enum operand operand, bool columns)
{
	return extent[operand_axes[operand][columns != !!form->matrices[operand].transposed]];
}

static int make_layout(const struct release *release, const struct form *form,
                       const struct piece *piece, enum operand operand,
                       cublasLtMatrixLayout_t layout)
{
	const struct matrix *matrix = &form->matrices[operand];
	const struct kind *kind = &release->layout;

	return (int)release->init_layout(layout, sizeof(*layout), matrix->type,
	                                 stored_extent(form, piece->extent, operand, false),
	                                 stored_extent(form, piece->extent, operand, true),
	                                 matrix->ld)
	               ?: set(kind, layout, LAYOUT(ORDER), matrix->row_major)
	               ?: set(kind, layout, LAYOUT(BATCH_COUNT), piece->extent[AXIS_BATCH])
	               ?: set(kind, layout, LAYOUT(STRIDED_BATCH_OFFSET), matrix->stride);
}

static int make_desc(const struct release *release, const struct form *form, const char *bias,
                     cublasLtMatmulDesc_t desc)
{
	int status = release->init_desc(desc, sizeof(*desc), form->options[0], form->scale_type);

	for (size_t i = 2; i < ARRAY_SIZE(copied) && !status; i++)
		status = set(&release->desc, desc, copied[i], form->options[i]);
	return status ?: set(&release->desc, desc, DESC(BIAS_POINTER), (intptr_t)bias);
}

static int run_piece(const struct product *product, const struct piece *piece)
{
	const struct release *release = release_of(product->call);
	const struct operands *operands = &piece->operands;
	cublasLtMatrixLayoutOpaque_t layouts[OPERAND_D + 1];
	cublasLtMatmulDescOpaque_t desc;
	void *stack[WORDS];
	struct frame frame = call_copy_frame(product->call, stack);
	int status = make_desc(release, &product->form, operands->addresses[OPERAND_BIAS], &desc);

	for (int i = OPERAND_A; i <= OPERAND_D && !status; i++) {
		*frame_word(&frame, matrix_words[i]) = operands->addresses[i];
		*frame_word(&frame, matrix_words[i] + 1) = &layouts[i];
		status = make_layout(release, &product->form, piece, i, &layouts[i]);
	}
	/* The library asks for one descriptor where C and D are one matrix. */
	if (product->form.in_place)
		*frame_word(&frame, WORD_C + 1) = &layouts[OPERAND_D];
	*frame_word(&frame, WORD_DESC) = &desc;
	*frame_word(&frame, WORD_ALPHA) = (void *)operands->alpha;
	*frame_word(&frame, WORD_BETA) = (void *)operands->beta;
	if (piece->chooses_again)
		*frame_word(&frame, WORD_ALGO) = nullptr;
	return status ?: call_inside(product->call->target, &frame, WORDS);
}

static bool rest_is_default(const struct kind *kind, const void *descriptor, uint64_t known)
{
	for (int attribute = 0; attribute < ATTRIBUTES; attribute++)
		if (!(known & BIT(attribute)) &&
		    get(kind, descriptor, attribute) != kind->defaults[attribute])
			return false;
	return true;
}

static const void *layout_of(const struct product *product, enum operand operand)
{
	return *call_word(product->call, matrix_words[operand] + 1);
}

static void read_size(struct product *product, const struct release *release, const void *desc)
{
	const struct kind *kind = &release->layout;
	const void *left = layout_of(product, OPERAND_A);
	const void *result = layout_of(product, OPERAND_D);
	struct form *form = &product->form;
	bool transposed = get(&release->desc, desc, DESC(TRANSA));

	form->extent[AXIS_M] = get(kind, result, LAYOUT(ROWS));
	form->extent[AXIS_N] = get(kind, result, LAYOUT(COLS));
	form->extent[AXIS_BATCH] = get(kind, result, LAYOUT(BATCH_COUNT));
	form->extent[AXIS_K] = get(kind, left, transposed ? LAYOUT(ROWS) : LAYOUT(COLS));
	form->matrices[OPERAND_A].type = get(kind, left, LAYOUT(TYPE));
	form->reduced_precision = product_is_reduced(get(&release->desc, desc, DESC(COMPUTE_TYPE)));
}

/* Pieces are built from the extents, so they would hide a layout that disagrees with those. */
static bool read_matrix(struct product *product, const struct kind *kind, enum operand operand)
{
	const void *layout = layout_of(product, operand);
	struct form *form = &product->form;
	struct matrix *matrix = &form->matrices[operand];

	product->operands.addresses[operand] = *call_word(product->call, matrix_words[operand]);
	matrix->type = get(kind, layout, LAYOUT(TYPE));
	matrix->ld = get(kind, layout, LAYOUT(LD));
	matrix->stride = get(kind, layout, LAYOUT(STRIDED_BATCH_OFFSET));
	matrix->row_major = get(kind, layout, LAYOUT(ORDER));
	return (matrix->row_major == CUBLASLT_ORDER_COL ||
	        matrix->row_major == CUBLASLT_ORDER_ROW) &&
	       get(kind, layout, LAYOUT(ROWS)) ==
	               stored_extent(form, form->extent, operand, false) &&
	       get(kind, layout, LAYOUT(COLS)) ==
	               stored_extent(form, form->extent, operand, true) &&
	       get(kind, layout, LAYOUT(BATCH_COUNT)) == form->extent[AXIS_BATCH] &&
	       rest_is_default(kind, layout, LAYOUT_COPIED);
}

static bool read_desc(struct product *product, const struct kind *kind, const void *desc)
{
	struct form *form = &product->form;
	uint64_t known = BIT(DESC(BIAS_POINTER));

	for (size_t i = 0; i < ARRAY_SIZE(copied); i++) {
		form->options[i] = get(kind, desc, copied[i]);
		known |= BIT(copied[i]);
	}
	form->scale_type = get(kind, desc, DESC(SCALE_TYPE));
	form->matrices[OPERAND_A].transposed = get(kind, desc, DESC(TRANSA));
	form->matrices[OPERAND_B].transposed = get(kind, desc, DESC(TRANSB));
	form->matrices[OPERAND_BIAS].type = get(kind, desc, DESC(BIAS_DATA_TYPE));
	form->matrices[OPERAND_BIAS].stride = get(kind, desc, DESC(BIAS_BATCH_STRIDE));
	product->operands.addresses[OPERAND_BIAS] = (char *)get(kind, desc, DESC(BIAS_POINTER));
	return !(get(kind, desc, DESC(EPILOGUE)) & ~EPILOGUES_CUT) &&
	       rest_is_default(kind, desc, known);
}

static void read_arguments(struct product *product)
{
	const struct call *call = product->call;
	const cublasLtMatmulAlgo_t *algo = *call_word(call, WORD_ALGO);
	uintptr_t workspace = (uintptr_t)*call_word(call, WORD_WORKSPACE);
	struct form *form = &product->form;

	if (algo)
		memcpy(&form->options[OPTION_ALGO], algo, sizeof(*algo));
	form->names_kernel = algo != nullptr;
	form->options[OPTION_WORKSPACE_PHASE] = workspace ? (int)(workspace % ALIGNMENT_MAX) : -1;
	form->workspace_size = (intptr_t)*call_word(call, WORD_WORKSPACE_SIZE);
	product->operands.alpha = *call_word(call, WORD_ALPHA);
	product->operands.beta = *call_word(call, WORD_BETA);
	product->run = run_piece;
}

bool lt_read(struct product *product)
{
	const struct release *release = release_of(product->call);
	const void *desc = *call_word(product->call, WORD_DESC);
	struct matrix *matrices = product->form.matrices;

	if (!release || !release->usable || !desc)
		return false;
	for (int i = OPERAND_A; i <= OPERAND_D; i++)
		if (!layout_of(product, i))
			return false;
	read_size(product, release, desc);
	if (!plan_is_long(product) || !read_desc(product, &release->desc, desc))
		return false;
	for (int i = OPERAND_A; i <= OPERAND_D; i++)
		if (!read_matrix(product, &release->layout, i))
			return false;
	if (matrices[OPERAND_BIAS].type < 0)
		matrices[OPERAND_BIAS].type = matrices[OPERAND_D].type;
	read_arguments(product);
	return true;
}
