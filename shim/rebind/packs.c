#include "shim/rebind/packs.h"

#include "shim/guard/guard.h"
#include "shim/hooks/lookup.h"
#include "shim/table.h"

#include <cudnn.h>
#include <stdlib.h>
#include <string.h>

#define WORD_PLAN 1
#define WORD_PACK 2
/* Each kind of descriptor numbers its attributes within one hundred. */
#define ATTRIBUTES_PER_KIND 100

#define CUDNN(call, name) ((typeof(name) *)library_function((call)->library, FUNCTION_##name))

struct list {
	int64_t count;
	/* One place is left for the workspace. */
	int64_t words[OPERANDS_MAX - 1];
};

struct pack {
	struct list ids;
	struct list addresses;
	/* It holds something that is not noted here. */
	bool has_more;
};

/* By descriptor. */
static struct table packs;

static struct pack *add_pack(void *descriptor)
{
	struct pack *pack = calloc(1, sizeof(*pack));

	if (pack && table_put(&packs, descriptor, pack))
		return pack;
	free(pack);
	return nullptr;
}

void pack_note(void *descriptor, int attribute, int64_t count, const void *elements)
{
	if ((unsigned)(attribute - CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) >= ATTRIBUTES_PER_KIND ||
	    attribute == CUDNN_ATTR_VARIANT_PACK_WORKSPACE ||
	    !(guard_is_scanning() || rebind_watches(TRAIT_WORKSPACE)))
		return;

	struct pack *pack = table_find(&packs, descriptor) ?: add_pack(descriptor);

	if (!pack)
		return;

	struct list *list = attribute == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS      ? &pack->ids
	                    : attribute == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS ? &pack->addresses
	                                                                         : nullptr;

	if (!list || count < 1 || count > (int64_t)ARRAY_SIZE(list->words)) {
		pack->has_more = true;
		return;
	}
	list->count = count;
	memcpy(list->words, elements, count * sizeof(*list->words));
}

void pack_forget(void *descriptor)
{
	if (table_find(&packs, descriptor))
		free(table_take(&packs, descriptor));
}

/* 0 if it cannot be read. */
static int64_t read_word(const struct call *call, unsigned word,
                         cudnnBackendAttributeName_t attribute, cudnnBackendAttributeType_t type)
{
	typeof(cudnnBackendGetAttribute) *get = CUDNN(call, cudnnBackendGetAttribute);
	int64_t value = 0;
	int64_t count;

	if (get && *call_word(call, word))
		get(*call_word(call, word), attribute, type, 1, &count, &value);
	return value;
}

void *pack_workspace(const struct call *call)
{
	return (void *)read_word(call, WORD_PACK, CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
	                         CUDNN_TYPE_VOID_PTR);
}

size_t pack_workspace_size(const struct call *call)
{
	return read_word(call, WORD_PLAN, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
	                 CUDNN_TYPE_INT64);
}

/* Null unless all of it is known. A part of the addresses could mislead the guard. */
static const struct pack *pack_of(const struct call *call)
{
	const struct pack *pack = table_find(&packs, *call_word(call, WORD_PACK));

	return pack && !pack->has_more && pack->ids.count && pack->addresses.count ? pack : nullptr;
}

unsigned pack_operands(const struct call *call, const void *operands[OPERANDS_MAX])
{
	const struct pack *pack = pack_of(call);

	if (!pack)
		return 0;
	memcpy((void *)operands, pack->addresses.words, pack->addresses.count * sizeof(*operands));
	operands[pack->addresses.count] = pack_workspace(call);
	return (unsigned)pack->addresses.count + 1;
}

static bool fill_copy(const struct call *call, cudnnBackendDescriptor_t copy,
                      const struct pack *pack, void *workspace)
{
	typeof(cudnnBackendSetAttribute) *set = CUDNN(call, cudnnBackendSetAttribute);

	return !set(copy, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, pack->ids.count,
	            pack->ids.words) &&
	       !set(copy, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
	            pack->addresses.count, pack->addresses.words) &&
	       !set(copy, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
	            (void *)&workspace) &&
	       !call_library(call->library, FUNCTION_cudnnBackendFinalize, copy, nullptr, nullptr);
}

bool pack_run_with(const struct call *call, void *workspace, int *status)
{
	typeof(cudnnBackendCreateDescriptor) *create =
		lookup_real(call->library->object, "cudnnBackendCreateDescriptor");
	const struct pack *pack = pack_of(call);
	cudnnBackendDescriptor_t copy;

	if (!pack || !create || create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &copy))
		return false;

	bool filled = fill_copy(call, copy, pack, workspace);

	if (filled) {
		*call_word(call, WORD_PACK) = copy;
		*status = call_run(call);
	}
	call_library(call->library, FUNCTION_cudnnBackendDestroyDescriptor, copy, nullptr, nullptr);
	return filled;
}
