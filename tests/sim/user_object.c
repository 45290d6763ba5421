/* User objects. A destructor runs at once, where the real driver leaves it to another thread. */
#include "tests/sim/graph.h"

#include <utlist.h>

struct CUuserObject_st {
	void *data;
	CUhostFn destroy;
	unsigned count;
};

struct user_reference {
	CUuserObject object;
	struct user_reference *next;
};

static void refer(CUgraph graph, CUuserObject object)
{
	struct user_reference *reference = keep(sizeof(*reference));

	reference->object = object;
	object->count++;
	LL_PREPEND(graph->references, reference);
}

void user_objects_share(CUgraph to, CUgraph from)
{
	for (struct user_reference *each = from->references; each; each = each->next)
		refer(to, each->object);
}

void user_objects_release(CUgraph graph)
{
	for (; graph->references; graph->references = graph->references->next)
		impl_cuUserObjectRelease(graph->references->object, 1);
}

CUresult impl_cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned count,
                                 [[maybe_unused]] unsigned flags)
{
	REQUIRE(object && destroy && count, INVALID_VALUE);
	*object = keep_copy(&(struct CUuserObject_st){data, destroy, count}, sizeof(**object));
	return CUDA_SUCCESS;
}

CUresult impl_cuUserObjectRelease(CUuserObject object, unsigned count)
{
	REQUIRE(object && count && count <= object->count, INVALID_VALUE);
	object->count -= count;
	if (!object->count)
		object->destroy(object->data);
	return CUDA_SUCCESS;
}

CUresult impl_cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                      unsigned flags)
{
	TRY(graph_check(graph));
	for (unsigned i = 0; i < count; i++)
		refer(graph, object);
	return flags & CU_GRAPH_USER_OBJECT_MOVE ? impl_cuUserObjectRelease(object, count)
	                                         : CUDA_SUCCESS;
}
